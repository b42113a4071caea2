"""Two calls as contenders, each in a process of its own."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import kernelops
from asv_paired.measure.calls import Calls, Ratio
from asv_paired.measure.comparison import Rules, compare
from asv_paired.measure.worker import Opener, Pace, Workload

from ..suite.harness import Case
from ..suite.harness.case import seeded
from ..suite.harness.config import timed_loop


def call_of(case: Case) -> Callable[[], Any]:
    return case.call(seeded(case.inputs))


def contender(call: Callable[[], Any], threads: int | None = None) -> Opener:
    return partial(_open, call, threads)


def ratio_of(first: Opener, second: Opener, pace: Pace, rounds: int = 5) -> Ratio:
    """The second one's time over the first one's."""
    (trial,) = compare(Calls({"first": first, "second": second}, pace), Rules.fixed(rounds))
    return Ratio.of(trial)


@contextlib.contextmanager
def _open(call: Callable[[], Any], threads: int | None) -> Iterator[Workload]:
    with kernelops.num_threads(threads or kernelops.get_num_threads()):
        yield Workload(timed_loop(call, (), {}, lambda: None))
