"""The pool beside other libraries' threads: NumPy's OpenBLAS, and PyTorch's DataLoader."""

import os
import sys
import textwrap

import pytest

from .support import output_of

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
    pytest.mark.skipif(
        sys.platform == "linux" and len(os.sched_getaffinity(0)) < 2, reason="needs two cores"
    ),
]

# `loans` grows at each loan. A busy machine may refuse many, so `mix` goes on until some are made.
# None is due while the process has just one core's time, and then there is nothing to test.
BESIDE_BLAS = """
    import ctypes, os, signal, sys, threading, time, numpy as np, kernelops as ko
    from kernelops._cpu import native
    signal.alarm(100)
    rng = np.random.default_rng(0)
    square, x, ids = rng.random((300, 300)), rng.random((4000, 64), "f"), np.arange(4000) // 2
    loans, expected = [], (square @ square, ko.segment_mean(x, ids))

    def count_loans(note=lambda: 1):
        global counted
        blas = ctypes.CDLL(np.linalg._umath_linalg.__file__)
        kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, *[ctypes.c_void_p] * 2, ctypes.c_int)
        run = kind(("gotoblas_pthread", blas))
        counted = kind(lambda *arguments: loans.append(note()) or run(*arguments))
        symbols = counted, blas.blas_server_avail, blas.blas_cpu_number
        native.extension.set_blas_server(*(ctypes.cast(x, ctypes.c_void_p).value for x in symbols))

    def step():
        assert (square @ square == expected[0]).all()
        assert (ko.segment_mean(x, ids) == expected[1]).all()

    def mix():
        loans.clear()
        start, used = time.monotonic(), time.process_time()
        while len(loans) < 3:
            step()
            if (seconds := time.monotonic() - start) > 15:
                assert time.process_time() - used < 1.2 * seconds, "no loan on two free cores"
                print("too busy", flush=True)
                os._exit(0)
"""


def beside_blas(source):
    program = textwrap.dedent(BESIDE_BLAS) + textwrap.dedent(source)
    output = output_of(program, OPENBLAS_NUM_THREADS="2", KERNELOPS_NUM_THREADS="2")
    if "too busy" in output:
        pytest.skip("needs two cores, but other processes have them")
    return output


def test_blass_threads_run_our_tasks_until_numpy_stops_using_them():
    source = """
        count_loans()
        mix()
        x[-2:] = 3e38
        for _ in range(20):
            square @ square
            assert (ko.segment_mean(x, ids)[-1] == x[-1]).all()
        for seconds in (0.6, 0.2):
            loans.clear()
            for _ in range(int(seconds / 0.02)):
                ko.relu(x)
                time.sleep(0.02)
        before = time.process_time()
        time.sleep(0.2)
        print(loans, time.process_time() - before < 0.01)
    """
    assert beside_blas(source) == "[] True"


@pytest.mark.parametrize("is_starved", [False, True])
def test_no_loan_waits_for_the_product_of_another_thread(is_starved):
    """A thread that has lost its core is still in its product, although its clock stands still."""
    source = f"""
        large, out = np.ones((3000, 3000)), np.zeros((3000, 3000))
        is_at_work = lambda: bool(0 < out[0, 0] < 3000)  # The product adds to `out` as it goes.
        count_loans(lambda: is_at_work() and os._exit(1))
        mix()
        (thread := threading.Thread(target=np.matmul, args=[large, large, out])).start()
        while not out[0, 0]:
            time.sleep(0.001)
        if {is_starved}:
            core = [min(os.sched_getaffinity(0))]
            os.sched_setaffinity(0, core)
            os.sched_setaffinity(thread.native_id, core)
            os.sched_setscheduler(thread.native_id, os.SCHED_IDLE, os.sched_param(0))
        deadline = time.monotonic() + 0.5
        while is_at_work() and time.monotonic() < deadline:
            ko.relu(x)
        print("no loan", flush=True)
        os._exit(0)
    """
    assert beside_blas(source) == "no loan"


def test_a_fork_and_the_exit_wait_for_a_loan():
    """OpenBLAS ends its threads at both, and hangs if one is at work."""
    source = """
        large, go_on = np.ones((1 << 16, 64), "f"), threading.Event()
        def work():
            while go_on.wait():
                go_on.clear()
                for _ in range(100):
                    ko.relu(large)
        threading.Thread(target=work, daemon=True).start()
        for last in [False] * 4 + [True]:
            for _ in range(30):
                step()
            go_on.set()
            time.sleep(0.04)
            if last:
                break
            if (child := os.fork()) == 0:
                signal.alarm(60)
                count_loans()
                mix()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        print("done")
    """
    assert beside_blas(source) == "done"


IN_A_WORKER = """
    import os, sys, types, numpy as np, kernelops as ko
    torch, data = types.ModuleType("torch"), types.ModuleType("data")
    torch.get_num_threads, data.get_worker_info = lambda: 1, lambda: None
    sys.modules.update({{"torch": torch, "torch.utils.data": data}})
    ko.set_num_threads(2)
    if os.fork() == 0:
        data.get_worker_info = object
        {first}
        ko.relu(np.ones(1 << 22))
        print(len(os.listdir("/proc/self/task")), ko.get_num_threads(), flush=True)
        os._exit(0)
    os.wait()
    print(ko.get_num_threads())
"""


@pytest.mark.parametrize(
    ("first", "variable", "threads"),
    [
        ("pass", "", 1),
        ("ko.get_config()", "", 1),
        ("ko.set_num_threads(2)", "", 2),
        ("pass", "2", 2),
    ],
)
def test_a_worker_of_a_data_loader_has_one_thread_unless_told_otherwise(first, variable, threads):
    output = output_of(IN_A_WORKER.format(first=first), KERNELOPS_NUM_THREADS=variable)
    assert output.split() == [str(threads), str(threads), "2"]
