"""What another thread does during a call: a fork, or a write to the ids."""

import pytest

from .support import output_of

# The main thread mixes NumPy's `@` with the call, and forks: alone, and then beside two threads
# that make the same call. A `@` of those threads would hang in OpenBLAS, with or without kernelops.
FORKS = """
    import faulthandler, os, signal, threading, numpy as np, kernelops as ko
    faulthandler.dump_traceback_later(100, exit=True)
    a, stop = np.random.default_rng(0).random((600, 600)), threading.Event()
    square, ids = a[:300, :300].copy(), np.arange(600) // 3
    batch = a.reshape(-1, 12, 12)[:500]
    packed = {{x: ko.pack_matrix(a, dtype=x) for x in ("float32", "int8")}}
    calls = [{calls}]
    expected = [call() for call in calls]
    def step():
        return all(
            (square @ square).all() and np.allclose(call(), x) for call, x in zip(calls, expected)
        )
    def fork():
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if step() else 1)
        return os.waitpid(child, 0)[1]
    def keep_busy():
        while not stop.is_set():
            for call in calls:
                call()
    assert step() and step()
    codes = {{fork()}}
    for _ in range(2):
        threading.Thread(target=keep_busy).start()
    for _ in range(4):
        square @ square
        codes.add(fork())
    stop.set()
    print(codes)
"""
FAMILIES = {
    "products": ["matmul(a[:64, :512], a[:512, :512])", "matmul(a, a)", "matmul(batch, batch)"],
    "packed": [f"matmul(a[:8].astype('f'), packed[{x!r}])" for x in ("float32", "int8")],
    "elementwise": ["relu(a)", "relu_grad(a, a)", "add(a, a)"],
    "inverses": ["matrix_inverse(square)", "matrix_inverse(batch)"],
    "solutions": ["matrix_solve(square, square)", "matrix_solve(batch, batch)"],
    "determinants": ["slogdet(square)", "slogdet(batch)", "slogdet(square * (ids[:300] > 0))"],
    "segments": [
        "segment_mean(a, ids)",
        "unsorted_segment_sum(a, ids[::-1])",
        "sparse_segment_sum_grad(a, ids, ids, 600)",
        "Segments(ids).median(a)",
    ],
}

# The second call stands for one from a signal handler or a finalizer.
FORKS_BESIDE_NESTED_CALLS = """
    import faulthandler, os, threading, time
    from kernelops._cpu.fork_guard import without_fork
    faulthandler.dump_traceback_later(60, exit=True)
    is_inside, is_forking = threading.Event(), threading.Event()
    os.register_at_fork(before=is_forking.set)  # It runs before the guard's own hook.
    def outer():
        is_inside.set()
        is_forking.wait()
        time.sleep(0.2)
        without_fork(print, "inner")
    threading.Thread(target=without_fork, args=[outer]).start()
    is_inside.wait()
    if os.fork() == 0:
        os._exit(0)
    print("forked")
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


@pytest.mark.parametrize("chosen", ["", pytest.param("numpy", marks=pytest.mark.fallback)])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_fork_after_and_beside_our_calls_and_numpys(family, chosen):
    calls = ", ".join(f"lambda: ko.{call}" for call in FAMILIES[family])
    # With OpenBLAS's default, which users have, its threads are still spinning at the fork.
    program = FORKS.format(calls=calls)
    assert output_of(program, KERNELOPS_ISA=chosen, OPENBLAS_THREAD_TIMEOUT="") == "{0}"


def test_a_fork_waits_for_a_nested_call_into_blas():
    assert output_of(FORKS_BESIDE_NESTED_CALLS).split() == ["inner", "forked"]


@pytest.mark.parametrize(
    ("made", "function"),
    [
        ("([0, 1, 0])", "_fill_natively"),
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
