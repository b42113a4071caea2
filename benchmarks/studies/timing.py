"""Times calls in turns, so that a change in the machine's mood hits all of them alike."""

import statistics
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import kernelops

from ..suite.harness import Case
from ..suite.harness.case import seeded


def call_of(case: Case) -> Callable[[], Any]:
    return case.call(getattr(kernelops, case.operation), seeded(case.inputs))


def mean_time(call: Callable[[], Any], seconds: float) -> float:
    """The mean over about that long, after one call to warm up."""
    first = timeit.timeit(call, number=1)
    if first > 10 * seconds:
        return first
    number = max(int(seconds / timeit.timeit(call, number=1)), 1)
    return timeit.timeit(call, number=number) / number


def in_turns(samplers: Sequence[Callable[[], float]], rounds: int = 5) -> list[float]:
    """The median of each sampler."""
    samples = [[sampler() for sampler in samplers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]
