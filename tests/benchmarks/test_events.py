"""The runtime's benchmarks can fail, and the breakdown shows what it says."""

import itertools

import pytest

import kernelops
from benchmarks import pipeline
from benchmarks.suite.events import AddChain, NoOps
from benchmarks.suite.harness.checks import WrongAnswer
from benchmarks.suite.harness.programs import run_producers
from kernelops.runtime import Device, EventManager


def test_a_lost_callback_fails(monkeypatch):
    turns, then_execute = itertools.count(), EventManager.then_execute
    monkeypatch.setattr(
        EventManager,
        "then_execute",
        lambda self, stream, f: then_execute(self, stream, f if next(turns) else int),
    )
    with Device() as device, pytest.raises(WrongAnswer, match="39 callbacks ran, not 40"):
        run_producers(NoOps.on(device), 4, 10)


def test_a_wrong_sum_fails(monkeypatch):
    monkeypatch.setattr(kernelops, "add", kernelops.relu_grad)
    with Device() as device, pytest.raises(WrongAnswer, match="entries differ"):
        run_producers(AddChain(device, 64, 2, False), 1, 1)


def test_the_breakdown_shows_the_ends_and_each_step_of_five_percent():
    rounds = [[0, 0.25 * x, 0.5 * x, x] for x in (1.11, 1.0, 1.06, 1.04, 1.1, 1.2, 1.21)]
    lines = [line.split() for line in pipeline.breakdown(rounds).splitlines()[1:]]
    assert [line[-2] for line in lines] == ["1.00", "1.06", "1.20", "1.21"]
    assert lines[0] == ["1", "250", "ms", "250", "ms", "500", "ms", "1.00", "s"]


def test_each_round_has_ordered_stamps_and_three_spans():
    rounds = pipeline.measure("cpu", elements=256, adds=3, threads=2, rounds=4)
    assert [sorted(stamps) for stamps in rounds] == rounds
    events = pipeline.timeline(rounds)["traceEvents"]
    assert [event["ph"] for event in events] == ["b", "e"] * 3 * 8
