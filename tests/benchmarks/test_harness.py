"""The rules of benchmark_config(), each shown to bite."""

import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from asv_runner.benchmarks.mark import SkipNotImplemented

import kernelops
from asv_paired.measure import sampling
from asv_paired.measure.worker import Skipped
from benchmarks.peers.cases import all_cases
from benchmarks.suite import (
    attention,
    embedding_bags,
    group_by,
    matrix_inverse,
    memory,
    relu,
    segment_reduction,
)
from benchmarks.suite.harness import (
    Case,
    KernelBenchmark,
    MemoryBenchmark,
    Work,
    checks,
    devices,
    library,
)
from benchmarks.suite.harness.case import seeded
from benchmarks.suite.harness.checks import WrongAnswer
from benchmarks.suite.harness.devices import Device

SMALL = ("16x8/2", "sum", "int32", "cpu")


@pytest.fixture(autouse=True)
def _same_threads():
    with kernelops.num_threads(kernelops.get_num_threads()):
        yield


def one_round(grid, *values):
    instance = grid()
    instance.setup(*values)
    return instance.track_time(*values)


def use_clock(monkeypatch, clock):
    monkeypatch.setattr(time, "perf_counter", clock)
    monkeypatch.setattr(sampling, "clock", clock)


def benchmark_of(monkeypatch, function, check=lambda result: None):
    monkeypatch.setattr(kernelops, "probe", function, raising=False)

    class Probe(KernelBenchmark):
        params, param_names = (["cpu"],), ("device",)

        def case(self, device):
            return Case("probe", lambda rng: (), check, Work(1, "items", 0, 0, 0))

    return Probe


def one_case_of_each_kind():
    # The jobs that only `make peers` has are these again, or need PyTorch.
    tracked = (x for x in all_cases() if not (x.on_request and callable(x.case.operation)))
    cases = sorted(tracked, key=lambda named: -named.case.work.read - named.case.work.written)
    kinds = {(named.family, named.case.job, *named.case.options): named for named in cases}
    large = [
        named
        for named in cases
        if "128x1024x1024 NT float32" in named.name or "inverse 1000x1000" in named.name
    ]
    unraced = [attention.EdgeAttention().case("2000x4x16>200", "cpu")]
    unraced += [group_by.Integers().case("10000>100", "bool", "cpu")]
    return [
        pytest.param(named.case, id=named.name) for named in [*kinds.values(), *large]
    ] + unraced


@pytest.mark.parametrize("case", one_case_of_each_kind())
def test_a_check_passes_the_right_result_and_no_other(case):
    inputs = seeded(case.harder or case.inputs)
    result = case.call(inputs)()
    if isinstance(result, tuple):
        (result, used), whole = result, case.check
        with pytest.raises(WrongAnswer):
            whole((result, used[::-1] if used.ndim else np.array(used + 1)), *inputs)
        case = replace(case, check=lambda rows, *inputs: whole((rows, used), *inputs))
    case.check(result, *inputs)
    place = np.abs(np.where(result.real < np.float64(-1e30), 0, result)).argmax()
    for value in (result.flat[place] * 0.9, *[np.nan, np.inf] * (result.dtype.kind in "fc")):
        wrong = result.copy()
        wrong.flat[place] = value
        with pytest.raises(WrongAnswer), np.errstate(all="ignore"):
            case.check(wrong, *inputs)
    for wrong in (np.zeros_like(result), result[np.newaxis], result.astype("G")):
        with pytest.raises(WrongAnswer):
            case.check(wrong, *inputs)


def test_a_wrong_kernel_fails_its_benchmark(monkeypatch):
    monkeypatch.setattr(kernelops, "segment_sum", kernelops.segment_mean)
    with pytest.raises(WrongAnswer, match="rows are wrong"):
        one_round(segment_reduction.SegmentReduction, *SMALL)


@pytest.mark.parametrize(
    "cheat",
    [
        lambda a, adjoint: np.linalg.inv(a),
        lambda a, adjoint: np.broadcast_to(np.linalg.inv(a[0].T), a.shape),
    ],
    ids=["ignores adjoint", "inverts one matrix"],
)
def test_a_kernel_that_only_suits_the_timed_input_fails(monkeypatch, cheat):
    values = ("513x4x4", True, "cpu")
    case = matrix_inverse.MatrixInverse().case(*values)
    (timed,) = seeded(case.inputs)
    case.check(cheat(timed, True), timed)
    monkeypatch.setattr(kernelops, "matrix_inverse", cheat)
    with pytest.raises(WrongAnswer):
        one_round(matrix_inverse.MatrixInverse, *values)


def test_a_wrong_kernel_fails_a_memory_benchmark(monkeypatch):
    small = segment_reduction.SegmentReduction().case(*SMALL)
    monkeypatch.setitem(memory.CASES, "segment_sum", replace(small, operation="segment_max"))
    instance = memory.PeakMemory()
    instance.setup("segment_sum", "cpu")
    instance.peakmem_call("segment_sum", "cpu")
    with pytest.raises(WrongAnswer):
        instance.teardown("segment_sum", "cpu")


def test_nothing_is_timed_but_the_call(monkeypatch):
    now, profiler = [0.0], sys.getprofile()

    def tick(frame, event, argument):  # On this clock, each call of any function takes 1 us.
        now[0] += 1e-6 * event.endswith("call")

    use_clock(monkeypatch, lambda: now[0])
    grid = benchmark_of(monkeypatch, lambda: None)
    sys.setprofile(tick)
    try:
        samples = one_round(grid, "cpu")["samples"]
    finally:
        sys.setprofile(profiler)
    assert samples == [pytest.approx(1e-6, rel=0.001)]


def test_the_clock_stops_after_the_device_and_nothing_is_copied_meanwhile(monkeypatch):
    now, queued, fetched = [0.0], [], []

    def synchronize():
        now[0] += 0.001 * len(queued)
        queued.clear()

    monkeypatch.setattr(devices, "open_device", lambda _: Device(None, fetched.append, synchronize))
    use_clock(monkeypatch, lambda: now[0])
    measured = one_round(benchmark_of(monkeypatch, lambda: queued.append(1)), "cpu")
    assert measured == {"samples": [pytest.approx(0.001)], "number": 20}
    assert len(fetched) == 2  # The checks, before and after.


def test_the_thread_count_is_fixed(monkeypatch):
    monkeypatch.setenv("BENCH_THREADS", "3")
    segment_reduction.SegmentReduction().setup(*SMALL)
    assert kernelops.get_num_threads() == 3
    relu.Relu().setup("relu10", "cpu", 4)
    assert kernelops.get_num_threads() == 4


def case_of(call, kind=KernelBenchmark):
    class Plain(kind):
        params, param_names = [4], ["size"]

        def case(self, size):
            return Case(
                call,
                lambda rng: (np.arange(4.0), np.array([0, 0, 1, 1])),
                lambda result, x, ids: checks.equal(result, np.array([0.5, 2.5])),
                Work(size, "items", 0, 0, 0),
            )

    return Plain


def paired_run(grid, *values, check):
    (instance := grid()).setup(*values)
    with instance.open_loop(instance.shared_inputs(*values), check) as loop:
        return loop(1)


def test_a_timed_call_can_be_plain_python():
    grid = case_of(lambda x, ids: library.kernelops.Segments(ids).mean(x, skipna=True))
    assert one_round(grid, 4)["samples"][0] > 0
    assert "track_time" not in vars(grid)
    assert grid().benchmark_attributes()["work"][0]["amount"] == 4


def test_what_a_commit_lacks_is_skipped(monkeypatch):
    def sparse_segment_sum(data, indices, ids, count):
        pass

    sparse_segment_sum.__qualname__ = "sparse_segment_sum"
    monkeypatch.setattr(kernelops, "sparse_segment_sum", sparse_segment_sum)
    weighted = embedding_bags.Weighted, "500000x1>20000", "forward", "cpu"
    with pytest.raises(NotImplementedError, match="has no weights"):
        one_round(*weighted)
    monkeypatch.delattr(kernelops, "relu")
    with pytest.raises(NotImplementedError, match=r"no kernelops\.relu"):
        relu.Relu().setup("relu10", "cpu", 1)
    monkeypatch.delattr(kernelops.Segments, "median")
    for check in (True, False):
        with pytest.raises(Skipped, match=r"no Segments\.median"):
            paired_run(case_of(lambda x, ids: kernelops.Segments(ids).median(x)), 4, check=check)
    grid = case_of(lambda x, ids: kernelops.Segments(ids).median(x), MemoryBenchmark)()
    grid.setup(4)
    with pytest.raises(SkipNotImplemented, match=r"no Segments\.median"):
        grid.peakmem_call(4)


@pytest.mark.parametrize(
    "call",
    [
        "segment_maen",
        "median",
        lambda x, ids: library.kernelops.segment_maen(x, ids),
        lambda x, ids: kernelops.Segments(ids).maen(x),
        lambda x, ids: kernelops.Segments(ids).relu(x),
        lambda x, ids: kernelops.Segments(ids).mean(x, skip_na=True),
        lambda x, ids: kernelops.segment_mean(x, ids, skipna=True),
    ],
)
def test_a_mistyped_operation_is_a_failure(call):
    for run in (one_round, partial(paired_run, check=True)):
        with pytest.raises((AttributeError, TypeError)):
            run(case_of(call), 4)


def test_a_mistyped_unit_names_its_benchmark():
    class Bytes(KernelBenchmark):
        params, param_names = [4], ["size"]

        def case(self, size):
            return Case("relu", None, None, Work(size, "bytes", 0, 0, 0))

    with pytest.raises(ValueError, match=r"benchmark Bytes: the unit .* not 'bytes'"):
        Bytes().benchmark_attributes()
