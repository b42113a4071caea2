"""The suite's GPU half: what is skipped, what fails, and which CuPy is installed."""

import importlib
import math

import numpy as np
import pytest

import kernelops
from asv_paired import machine
from benchmarks.report import environment
from benchmarks.suite import events, matmul, matrix_inverse, segment_reduction
from benchmarks.suite.harness import benchmark_config, devices
from kernelops._gpu import availability

from ..gpu.conftest import emulator as emulator

SMALL = ("16x8/2", "sum", "int32", "gpu")


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_JOURNAL", str(tmp_path))
    monkeypatch.setenv("BENCH_MODE", "quick")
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
def test_a_gpu_case_is_checked_and_sampled_in_three_rounds(emulator, monkeypatch, grid, values):
    monkeypatch.setattr(devices, "may_exist", lambda name: True)
    samples = []
    for _ in range(benchmark_config().rounds):
        instance = grid()
        instance.setup(*values)
        samples += instance.track_time(*values)["samples"]
    assert len(samples) == 3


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


def test_the_comparison_checks_both_sides_and_fills_its_table(comparison):
    pattern = (
        r" 32x32|16x8/2 .* int32|size=1000$|200000x16>10000 mean|x4>50000 max|513x4x4|50x50x1 TT"
    )
    pattern += "|compact 2000x|x16>10000 gradient"
    table, failures = comparison.compare_all(pattern, math.inf)
    assert failures == []
    assert [line.split()[-4] for line in table.splitlines()[1:]] == ["3", "9", "2", "2"]


def test_the_comparison_reports_a_wrong_kernel_and_a_lack_of_time(comparison, monkeypatch):
    monkeypatch.setattr(kernelops, "relu_grad", kernelops.add)
    assert "WrongAnswer" in comparison.compare_all("relu_grad 32x32", math.inf)[1][0]
    assert "not measured" in comparison.compare_all("add 32x32", 0)[1][0]
