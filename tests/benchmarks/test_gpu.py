"""The suite's GPU half: what is skipped, what fails, and which CuPy is installed."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import kernelops
from asv_paired import machine
from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check.journal import Journal
from benchmarks.gpu_check.table import table
from benchmarks.plugin import environment, rates
from benchmarks.suite import events, large_on_gpu, matmul, matrix_inverse, memory, segment_reduction
from benchmarks.suite.harness import devices
from benchmarks.suite.harness.case import seeded
from kernelops._gpu import availability

from ..gpu.conftest import emulator as emulator

SMALL = ("16x8/2", "sum", "int32", "gpu")


@pytest.fixture(autouse=True)
def _same_threads():
    with kernelops.num_threads(kernelops.get_num_threads()):
        yield


@pytest.mark.parametrize(
    ("grid", "values"),
    [
        (segment_reduction.SegmentReduction, SMALL),
        (matmul.MatrixVector, ("matrix_vector", "50x50x1 TN", "complex64", "gpu")),
        (matrix_inverse.MatrixInverse, ("10x10", True, "gpu")),
        (events.EventAddChain, (1024, 10, True, 2, "gpu")),
    ],
)
def test_a_gpu_case_is_checked_and_counts_as_slow(emulator, monkeypatch, grid, values):
    monkeypatch.setattr(devices, "may_exist", lambda name: True)
    (instance := grid()).setup(*values)
    (sample,) = instance.track_time(*values)["samples"]
    assert sample > instance.slow_time == 0


def test_no_gpu_is_a_skip(monkeypatch):
    monkeypatch.setattr(devices, "may_exist", lambda name: False)
    with pytest.raises(NotImplementedError, match="no gpu"):
        segment_reduction.SegmentReduction().setup(*SMALL)


def test_a_driver_with_a_cupy_that_does_not_work_is_a_failure(emulator, monkeypatch):
    def refuse(*args):
        raise OSError("libnvrtc.so.13: cannot open")

    monkeypatch.setattr(devices, "may_exist", lambda name: True)
    assert availability.probe() == ("Emulator", "")
    monkeypatch.setattr(emulator, "zeros", refuse)
    with pytest.raises(RuntimeError, match=r"has a GPU, but CuPy .* libnvrtc"):
        segment_reduction.SegmentReduction().setup(*SMALL)


@pytest.mark.parametrize(
    ("driver", "capability", "package"),
    [("580.65.06", "9.0", "cuda13x"), ("580.65", "7.0", "cuda12x"), ("570.1", "8.0", "cuda12x")],
)
def test_the_driver_and_the_card_choose_cupy(monkeypatch, driver, capability, package):
    answers = {"driver_version": driver, "compute_cap": capability, "name": "NVIDIA H100"}
    for module in (machine, environment):
        monkeypatch.setattr(module, "ask_gpu", answers.get)
    assert [x.partition("[")[0] for x in environment.cupy_requirements()] == [f"cupy-{package}"]
    assert machine.describe_machine()["gpu"] == "NVIDIA H100"
    assert machine.describe_machine()["machine"].endswith("-NVIDIA-H100")
    monkeypatch.setattr(environment, "ask_gpu", lambda field: "")
    assert environment.cupy_requirements() == []


@pytest.fixture
def comparison(emulator, monkeypatch):
    """`make gpu-check`'s timings, with NumPy behind the CuPy peer. They are no measurement."""
    names = ("benchmarks.gpu_check.comparison", "benchmarks.peers.libraries.on_cupy")
    module, peer = map(importlib.import_module, names)
    formulations = peer.formulations

    def on_host(case, inputs):
        host = tuple(x.get() if hasattr(x, "get") else x for x in inputs)
        ((name, call),) = formulations(case, host).items()
        return {name: lambda: upload(call())}

    def upload(result):
        return tuple(map(upload, result)) if isinstance(result, tuple) else emulator.asarray(result)

    monkeypatch.setattr(peer, "cupy", np)
    monkeypatch.setattr(peer, "formulations", on_host)
    monkeypatch.setattr(module, "_copy_bandwidth", lambda: 1e9)
    monkeypatch.setattr(module, "ROUNDS", 1)
    return module


def compared(comparison, tmp_path, pattern, part="other"):
    (path := tmp_path / "journal").touch()
    journal = Journal(path, "timings")
    assert comparison.compare_all(pattern, part, journal)
    return [x for name, x in journal.items().items() if name != "a copy"]


def test_the_comparison_checks_both_sides_and_fills_its_table(comparison, tmp_path):
    pattern = r" 32x32|16x8/2 .* int32|size=1000$|x4>50000 max|513x4x4|50x50x1 TT|compact 2000x"
    records = compared(comparison, tmp_path, pattern + "|embedding_step 5")
    assert {x["outcome"] for x in records} == {"passed"}
    rows = [line.split()[-5:] for line in table(records).splitlines()[1:]]
    assert [row[0] for row in rows] == ["3", "8", "2", "2"]
    assert [row[3] != "-" for row in rows] == [False, True, True, False]


def test_the_first_minute_has_one_case_of_each_family(comparison, tmp_path):
    assert gpu_check.plan("", timings_only=False)[0].command[-1] == "first"
    families = [x.family.split()[0] for x in comparison.cases_of("", "first")]
    suite = {path.stem for path in Path(large_on_gpu.__file__).parent.glob("[a-z]*.py")}
    assert len(families) == len(set(families))
    assert suite - set(families) == {"events", "large_on_gpu", "memory"}
    (record,) = compared(comparison, tmp_path, "16x8/2", "first")
    assert (record["outcome"], record["seconds"] > 0, record["ratio"]) == ("passed", True, None)


def test_a_wrong_answer_is_a_failure_only_if_it_is_ours(comparison, monkeypatch, tmp_path):
    monkeypatch.setattr(kernelops, "relu_grad", kernelops.add)
    monkeypatch.setattr(comparison.on_cupy, "formulations", lambda case, x: {"first": lambda: x[0]})
    outcomes = {x["item"].split()[0]: x for x in compared(comparison, tmp_path, "^[a-z_]+ 32x32")}
    assert (outcomes["add"]["outcome"], outcomes["add"]["ratio"]) == ("passed", None)
    assert outcomes["relu_grad"]["outcome"] == "failed"
    assert "WrongAnswer" in outcomes["relu_grad"]["message"]


def test_the_large_cases_are_large():
    for grid in (large_on_gpu.Large, large_on_gpu.LargeElementwise):
        for work in grid().benchmark_attributes()["work"]:
            assert 0.5e9 <= work["read"] + work["written"] <= 2e9


def test_a_grid_of_several_units_shows_bytes():
    listed = {"name": "a.track_time", **large_on_gpu.Large().benchmark_attributes()}
    unit, amounts = rates.throughput(listed)
    assert (unit, amounts[-1]) == ("GB/s", 2 * 65536 * 32 * 32 * 4 / 1e9)


def test_the_gradient_with_a_frequent_id_passes_its_check(emulator, monkeypatch):
    monkeypatch.setattr(large_on_gpu, "TABLE_ROWS", 500)
    case = large_on_gpu._frequent_id_gradient(3000, 4, 100)
    host = seeded(case.inputs)
    result = kernelops.sparse_segment_mean_grad(*map(emulator.asarray, host[:3]), host[3])
    case.verify(result, emulator.asnumpy, host)


def test_a_gpus_memory_is_the_cards_and_not_the_hosts(emulator, monkeypatch):
    monkeypatch.setattr(devices, "may_exist", lambda name: True)
    monkeypatch.setitem(memory.CASES, "matmul", matmul.product("20x30x40 NN", "float32"))
    with pytest.raises(NotImplementedError):
        memory.PeakMemory().setup("matmul", "gpu")
    (grid := memory.DeviceMemory()).setup("matmul", "gpu")
    assert grid.track_device_memory("matmul", "gpu") == 4 * 20 * 40
