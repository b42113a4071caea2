"""What another thread does during a call: a fork, or a write to the ids."""

import pytest

from .support import output_of

FORKS = """
    import faulthandler, os, signal, threading, numpy as np, kernelops as ko
    faulthandler.dump_traceback_later(60, exit=True)
    a, stop = np.random.default_rng(0).random((600, 600)), threading.Event()
    work = lambda: {call}
    expected = work()
    def keep_busy():
        while not stop.is_set():
            work()
    threads = [threading.Thread(target=keep_busy) for _ in range(2)]
    for thread in threads:
        thread.start()
    codes = set()
    for _ in range(6):
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(0 if np.allclose(work(), expected) else 1)
        codes.add(os.waitpid(child, 0)[1])
    stop.set()
    print(codes)
"""

# A thread stops in the middle of what a `Segments` works out only once, and the process forks.
FORKS_WITHIN = """
    import os, signal, sys, threading, numpy as np, kernelops as ko
    s, is_inside, go_on = ko.Segments{made}, threading.Event(), threading.Event()
    def work(s):
        return s.sizes.sum() + s.softmax(np.ones(3)).sum()
    def pause(frame, event, argument):
        if event == "call" and frame.f_code.co_name == {function!r}:
            is_inside.set()
            go_on.wait()
    threading.settrace(pause)
    threading.Thread(target=work, args=[s]).start()
    assert is_inside.wait(60)
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(0 if work(s) == work(ko.Segments{made}) == 5 else 1)
    go_on.set()
    print(os.waitpid(child, 0)[1])
"""

WRITES = """
    import sys, threading, numpy as np, kernelops as ko
    sys.setswitchinterval(1e-5)
    data, stop = np.ones((20_000, 2), "{dtype}"), threading.Event()
    ids, indices = np.arange(20_000) // 4, np.arange(20_000)
    def disturb():
        while not stop.is_set():
            for array in (ids, indices):
                for value in (2**63 - 1, -2**63, array[-1], array[-1], array[-1]):
                    array[-1] = value
    threading.Thread(target=disturb, daemon=True).start()
    for _ in range(150):
        for call in [
            lambda: ko.sparse_segment_mean_grad(data, indices, ids, 20_000),
            lambda: ko.sparse_segment_sqrt_n_grad_compact(data, indices, ids, 20_000),
            lambda: ko.sparse_segment_mean(data, indices, ids, 5000),
            lambda: ko.unsorted_segment_mean(data, ids, 5000),
            lambda: ko.segment_max(data, ids, 5000),
            lambda: ko.sparse_segment_sum(data[:, 0], indices, ids, 5000),
        ]:
            try:
                call()
            except (IndexError, ValueError, MemoryError):
                pass
    stop.set()
    print("alive")
"""


@pytest.mark.parametrize(
    ("call", "chosen"),
    [
        ("ko.matmul(a, a)", ""),
        pytest.param("ko.matmul(a, a)", "numpy", marks=pytest.mark.fallback),
        pytest.param("ko.matrix_inverse(a[:300, :300])", "numpy", marks=pytest.mark.fallback),
    ],
)
def test_a_fork_waits_for_our_call_into_blas(call, chosen):
    assert output_of(FORKS.format(call=call), KERNELOPS_ISA=chosen) == "{0}"


@pytest.mark.parametrize(
    ("made", "function"),
    [
        ("([0, 1, 0])", "_run_kernel"),
        ("([0, 99, 0])", "rank_ids"),
        (".from_offsets([0, 1, 3])", "ids_of_offsets"),
    ],
)
def test_a_fork_while_a_thread_is_in_a_segments_leaves_no_lock_held(made, function):
    assert output_of(FORKS_WITHIN.format(made=made, function=function)) == "0"


@pytest.mark.parametrize("chosen", ["", pytest.param("numpy", marks=pytest.mark.fallback)])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_an_id_that_changes_during_a_call_is_at_worst_an_exception(dtype, chosen):
    assert output_of(WRITES.format(dtype=dtype), KERNELOPS_ISA=chosen) == "alive"
