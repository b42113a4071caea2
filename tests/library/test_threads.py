"""The pool as a program meets it: determinism, many callers, fork, and idleness."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import kernelops as ko
from kernelops._cpu import native

from .calls import OPERATIONS, arguments
from .support import LEAST_ISA, assert_same, output_of, random

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def assert_any_count_gives_the_same_bits(call):
    with ko.num_threads(1):
        expected = call().tobytes()
    for threads in (2, 3, 7, 16, 64):
        with ko.num_threads(threads):
            assert call().tobytes() == expected


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(("rows", "width"), [(300_000, 1), (30_000, 6), (6000, 75)])
def test_the_thread_count_changes_no_bit(native_isa, name, rows, width):
    args = arguments(name, rows=rows, width=width)
    assert_any_count_gives_the_same_bits(lambda: getattr(ko, name)(*args))
    if "segment" in name:
        args[1] = args[1] ** 3 // rows**2 // 100  # few, long and uneven segments
        assert_any_count_gives_the_same_bits(lambda: getattr(ko, name)(*args))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 700, 701), (9, 300, 1000), (5, 20_000, 30), (900, 200, 3), (401, 1, 403), (150, 600, 170)],
)
def test_the_thread_count_changes_no_bit_of_a_product(native_isa, rng, dtype, m, k, n):
    a, b = random(rng, (m, k), dtype), random(rng, (k, n), dtype)
    for first, second in [(a, b), (a, b.copy("F")), (a.copy("F"), b)]:
        assert_any_count_gives_the_same_bits(lambda: ko.matmul(first, second))  # noqa: B023


def test_the_thread_count_changes_no_bit_of_a_large_inverse(native_isa, rng):
    a = random(rng, (500, 500), "float64")
    assert_any_count_gives_the_same_bits(lambda: ko.matrix_inverse(a))


@pytest.mark.parametrize("method", ["sum", "mean", "var", "prod", "max", "argmax", "last", "count"])
@pytest.mark.parametrize(
    ("width", "count", "dtype"),
    [(1, 20_000, "d"), (1, 3000, "f"), (3, 9000, "f"), (1, 9000, "i"), (12, 60_000, "f")],
)
def test_the_thread_count_changes_no_bit_of_a_group_by(
    native_isa, rng, method, width, count, dtype
):
    """Many threads deal the rows into buckets or ranges, where few fill whole tables."""
    ids = (rng.random(200_000) ** 3 * count).astype(int)
    ids[-1000::7] = -1
    data = (1 + rng.normal(size=(len(ids), width)) * (9 if dtype == "i" else 0.01)).astype(dtype)
    for skipna in (False, False, True):
        call = partial(getattr(ko.Segments(ids, count), method), data, skipna=skipna, fill_value=0)
        assert_any_count_gives_the_same_bits(call)
        if dtype != "i":
            data[::11], data[1::11], data[2::11] = np.nan, np.inf, -np.inf


@pytest.mark.parametrize("rows", [50, 40_000, 5_000_000, 10**9])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_thread_count_changes_no_bit_of_a_compact_gradient(native_isa, rng, rows, is_sorted):
    indices, ids = (
        rng.choice(rng.integers(0, rows, 60_000), 90_000),
        rng.integers(0, 30_000, 90_000),
    )
    grad, ids = random(rng, (30_000, 9), "float32"), np.sort(ids) if is_sorted else ids
    call = partial(ko.sparse_segment_mean_grad_compact, grad, indices, ids, rows)
    assert_any_count_gives_the_same_bits(lambda: np.column_stack(call()))


@pytest.mark.parametrize(("width", "count"), [(1, 20_000), (16, 40_000), (64, 4000)])
def test_many_threads_find_a_bad_id_and_leave_out_unchanged(native_isa, rng, width, count):
    ids, out = rng.integers(0, count, 100_000), np.zeros((count, width), "f")
    ids[-5] = count
    for given in (None, out):
        with ko.num_threads(16), pytest.raises(IndexError, match=r"\[99995\]"):
            ko.unsorted_segment_sum(np.ones((len(ids), width), "f"), ids, count, out=given)
    assert not out.any()


def tasks_of(call, threads):
    with ko.num_threads(threads):
        return [len(job) for job in native.kernels.time_tasks(call)]


def test_a_group_by_of_many_groups_has_tasks_for_many_threads(native_isa, rng):
    values, ids = np.ones(2_000_000), rng.integers(0, 100_000, 2_000_000)
    assert min(tasks_of(lambda: ko.unsorted_segment_mean(values, ids, 100_000), 16)) >= 16


def test_a_batch_of_small_matrices_is_one_job_on_many_threads(native_isa):
    batch = np.tile(np.eye(128, dtype="f"), (255, 1, 1))
    assert tasks_of(lambda: ko.matrix_inverse(batch), 64) == [255]


def test_many_python_threads_at_once(native_isa):
    calls = [(getattr(ko, name), arguments(name, rows=3200, width=32)) for name in OPERATIONS]
    expected = [operation(*args) for operation, args in calls]

    def work(seed):
        for place in np.random.default_rng(seed).integers(0, len(calls), 60):
            operation, args = calls[place]
            assert_same(operation(*args), expected[place])
            if seed == 0:
                ko.set_num_threads(1 + place % 4)
                ko.release_memory()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_kernels_release_the_gil(native_isa):
    x, ticks, stop = np.ones(1 << 22), [], threading.Event()

    def tick():
        while not stop.is_set():
            ticks.append(1)
            time.sleep(1e-4)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now only a call that lets go of the GIL lets the other run
    thread = threading.Thread(target=tick)
    try:
        thread.start()
        before = len(ticks)
        for _ in range(100):
            if len(ticks) == before:
                ko.relu(x, out=x)
        assert len(ticks) > before
    finally:
        stop.set()
        sys.setswitchinterval(interval)
        thread.join()


def test_a_child_forked_in_mid_call_gets_the_same_results():
    source = """
        import os, signal, threading, numpy as np, kernelops as ko
        ko.set_num_threads(4)
        a, b = np.random.default_rng(0).random((2, 600, 600))
        work = lambda: ko.matmul(a[:8], b).tobytes() + ko.relu(a).tobytes()
        expected, stop = work(), threading.Event()
        def keep_busy():
            while not stop.is_set():
                work()
        threading.Thread(target=keep_busy).start()
        codes = set()
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(0 if work() == expected else 1)
            codes.add(os.waitpid(child, 0)[1])
        stop.set()
        print(codes, work() == expected)
    """
    assert output_of(source) == "{0} True"


@on_linux
def test_threads_start_late_and_sleep_when_idle():
    source = """
        import os, time, pathlib, numpy as np
        tasks = lambda: set(os.listdir("/proc/self/task"))
        before = tasks()
        import kernelops as ko
        ko.set_num_threads(2)
        ko.matrix_inverse(np.eye(4))
        assert tasks() == before
        ko.relu(np.ones(1 << 22))
        workers = tasks() - before
        assert len(workers) == 1 or len(os.sched_getaffinity(0)) == 1
        files = [pathlib.Path(f"/proc/self/task/{task}/status") for task in workers]
        activity = lambda: [line for file in files for line in file.read_text().splitlines()
                            if line.startswith("State") or "ctxt_switches" in line]
        time.sleep(0.3)
        asleep = activity()
        for _ in range(3):
            ko.matrix_inverse(np.eye(4))
            time.sleep(0.1)
        print(activity() == asleep and not any("running" in line for line in asleep))
    """
    assert output_of(source, OPENBLAS_NUM_THREADS="1", KERNELOPS_ISA=LEAST_ISA) == "True"


def test_callers_share_the_workers_and_a_stalled_one_holds_up_no_other_call(tmp_path):
    source = Path(__file__).parents[2] / "kernelops/_native"
    files = [Path(__file__).with_name("sharing.cpp"), source / "core/pool.cpp"]
    options = ["-std=c++17", "-pthread", "-DKERNELOPS_OVERSUBSCRIBE", f"-I{source}"]
    environment = {"PATH": os.environ["PATH"]}
    subprocess.run(["c++", *options, *files, "-o", tmp_path / "run"], check=True, env=environment)
    printed = subprocess.check_output([tmp_path / "run"], env=environment, text=True)
    assert printed.split() == ["beside", "2", "after", "4", "late", "4", "callers", "80"]
