"""Plain calls as contenders for the tracker's `compare`, each in a process of its own."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any, TypeAlias

from asv_paired.measure.calls import Calls, Ratio
from asv_paired.measure.comparison import Rules, compare
from asv_paired.measure.paired_run import Launcher
from asv_paired.measure.worker import Opener, Pace, Workload
from asv_paired.report.units import format_time

from .suite.harness import Case
from .suite.harness.case import seeded
from .suite.harness.config import timed_loop

Call: TypeAlias = Callable[[], Any]


def call_of(case: Case) -> Call:
    return case.call(seeded(case.inputs))


def contender(call: Call, synchronize: Call = lambda: None) -> Opener:
    return lambda: nullcontext(Workload(timed_loop(call, synchronize)))


def ratios_of(
    openers: Mapping[str, Opener],
    pace: Pace,
    rounds: int,
    launchers: Mapping[str, Launcher] | None = None,
) -> dict[str, Ratio]:
    """Each later contender's time over the first one's."""
    trials = compare(Calls(openers, pace, launchers), Rules.fixed(rounds))
    return {trial.subject: Ratio.of(trial) for trial in trials}


def ratio_of(first: Call, second: Call, pace: Pace, rounds: int = 3) -> Ratio:
    """The second call's time over the first one's."""
    openers = {"first": contender(first), "second": contender(second)}
    return ratios_of(openers, pace, rounds)["second"]


def with_times(ratio: Ratio) -> str:
    first, second = map(format_time, ratio.seconds)
    return f"{first:>9} {second:>9} {ratio}"
