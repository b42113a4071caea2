"""What is known of each pair of contenders, and of each group of pairs, in a comparison."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from .verdicts import UNCLEAR, UNDECIDED, Estimate, estimate

FAILED, NEWLY_SKIPPED, NEW, SKIPPED = "failed", "newly skipped", "new", "skipped"
ACCEPTED = "accepted"
MIN_GROUP = 4
# How far long runs may lie from short ones, as logarithms: in the middle slices, where two runs
# differ by about 2%, and in all slices, which one interruption can move by 10%.
AGREEMENT = {"typical": 0.05, "overall": 0.1}
# A machine is busy if other jobs take this share of its cores. The counters move in steps of 10 ms,
# so a total of a few steps may be rounding.
BUSY_SHARE, MIN_BUSY_SECONDS = 0.2, 0.1

Subject = TypeVar("Subject")


class Load(NamedTuple):
    """The processor time that other jobs took, and the total time of the contenders' cores."""

    others: float = 0
    available: float = 0


class PairedRun(NamedTuple):
    """`typical` and `overall` are logarithms of the ratio: in the middle slices, and in all.

    Both are NaN where a side's mean is 0 or less.
    """

    typical: float
    overall: float
    medians: tuple[float, float]
    means: tuple[float, float]
    round: int = 0
    # A long run lasts as long as asv's own measurement, and so sees what starts or ends late.
    is_long: bool = False
    load: Load = Load()

    @classmethod
    def of(cls, before: Sequence[float], after: Sequence[float]) -> "PairedRun":
        means = statistics.fmean(before), statistics.fmean(after)
        overall = math.log(means[1] / means[0]) if min(means) > 0 else math.nan
        if min(*before, *after) <= 0:  # A coarse timer reads 0 in some slices.
            return cls(overall, overall, means, means)
        logs = sorted(math.log(y / x) for x, y in zip(before, after, strict=True))
        typical = statistics.fmean(logs[len(logs) // 4 : len(logs) - len(logs) // 4])
        return cls(typical, overall, (statistics.median(before), statistics.median(after)), means)


@dataclass(eq=False)
class Trial(Generic[Subject]):
    """The measurements of one ratio, after over before, for a `subject` such as a case.

    Where `sign` is -1, higher is better, and the ratio is turned over: above 1 is always worse.
    """

    subject: Subject
    group_names: Sequence[str] = ()
    sign: int = 1
    all_runs: list[PairedRun] = field(default_factory=list)
    # The runs that count: all of them, or only the long ones if the short ones disagree.
    runs: list[PairedRun] = field(default_factory=list)
    wants_long_run: bool = False
    verdict: str = UNDECIDED
    doubt: str = UNCLEAR  # why the verdict is undecided
    # The first side's suite has this case, but skips it.
    is_skipped_before: bool = False
    # The verdict rests on the mean of all calls, since the typical call is no slower.
    in_some_calls: bool = False
    # For each side: why it failed; and its values, where the other side has none.
    errors: list[str] = field(default_factory=lambda: ["", ""])
    alone: list[list[float]] = field(default_factory=lambda: [[], []])
    seconds: float = 0
    # Logarithms: the ratio that counts as no change, and the accepted slowdown on top of that.
    expected: float = 0
    allowed: float = 0

    def add(self, run: PairedRun) -> None:
        self.all_runs.append(run)
        long, short = ([x for x in self.all_runs if x.is_long == kind] for kind in (True, False))
        self.runs = long if long and short and _disagree(long, short) else list(self.all_runs)

    @property
    def has_ratio(self) -> bool:
        """Whether all values are positive. Others are judged by their relative difference."""
        return not any(math.isnan(run.overall) for run in self.runs)

    @property
    def was_busy(self) -> bool:
        """Whether other jobs took the cores in at least half of the runs that count."""
        loads = [run.load for run in self.runs]
        count = sum(x.others > BUSY_SHARE * x.available for x in loads)
        return 2 * count >= len(loads) and sum(x.others for x in loads) > MIN_BUSY_SECONDS

    def observations(self, overall: bool) -> list[float]:
        if self.has_ratio:
            return [self.sign * (run.overall if overall else run.typical) for run in self.runs]
        # For a small change this is the logarithm of the ratio, and it passes smoothly through 0.
        scale = statistics.fmean(abs(mean) for run in self.runs for mean in run.means) or 1
        return [self.sign * (run.means[1] - run.means[0]) / scale for run in self.runs]

    def excused(self, overall: bool) -> float:
        """The part of the log ratio that is expected or accepted."""
        change = math.log(estimate(self.observations(overall)).ratio) if self.allowed else 0
        return self.expected + min(max(change - self.expected, 0), self.allowed)

    def excess(self, overall: bool) -> list[float]:
        """The observations minus their excused part. Verdicts rest on these."""
        excused = self.excused(overall)
        return [log - excused for log in self.observations(overall)]

    @property
    def logs(self) -> list[float]:
        return self.observations(self.in_some_calls)

    @property
    def estimate(self) -> Estimate | None:
        return estimate(self.logs) if self.runs and not any(self.errors) else None

    @property
    def values(self) -> Sequence[float | None]:
        """Before and after, as measured in the run that came nearest to the estimate."""
        if not (found := self.estimate):
            return [min(x, default=None) for x in self.alone]
        pairs = [run.means if self.in_some_calls else run.medians for run in self.runs]
        logs = [self.sign * math.log(y / x) for x, y in pairs] if self.has_ratio else self.logs
        distances = [abs(log - math.log(found.ratio)) for log in logs]
        return pairs[distances.index(min(distances))]

    def samples(self, side: int) -> list[float]:
        return [run.means[side] for run in self.runs] + self.alone[side]

    @property
    def all_samples(self) -> list[float]:
        return self.samples(0) + self.samples(1)


def _disagree(long: Sequence[PairedRun], short: Sequence[PairedRun]) -> bool:
    """Whether the median long run lies well outside the middle half of the short ones."""
    for measure, tolerance in AGREEMENT.items():
        centre = statistics.median(getattr(run, measure) for run in long)
        logs = sorted(getattr(run, measure) for run in short)
        low, high = logs[len(logs) // 4], logs[-1 - len(logs) // 4]
        if centre < low - tolerance or centre > high + tolerance:
            return True
    return False


@dataclass(eq=False)
class Group:
    """Trials judged together. A round is one observation: its trials share the same noise."""

    name: str
    members: list[Trial[Any]]
    # The number of members that each of its rounds has measured.
    rounds: dict[int, int] = field(default_factory=dict)
    logs: list[float] = field(default_factory=list)
    verdict: str = UNDECIDED
    doubt: str = UNCLEAR

    def observe(self) -> None:
        """Take the median of each round in which most members have a run that counts."""
        self.logs = self._medians(Trial.excess)

    @property
    def with_accepted(self) -> Estimate | None:
        """The estimate including any accepted slowdown, which `estimate` leaves out."""
        return estimate(logs) if (logs := self._medians(Trial.observations)) else None

    def _medians(self, logs_of: Callable[[Trial[Any], bool], list[float]]) -> list[float]:
        by_round = defaultdict(list)
        for trial in (x for x in self.members if x.estimate and x.has_ratio):
            for run, log in zip(trial.runs, logs_of(trial, False), strict=True):
                by_round[run.round].append(log)
        return [
            statistics.median(by_round[number])
            for number, count in self.rounds.items()
            if len(by_round[number]) >= max(MIN_GROUP, count / 2)
        ]

    @property
    def estimate(self) -> Estimate | None:
        return estimate(self.logs) if self.logs else None


def groups_of(trials: Sequence[Trial[Any]]) -> list[Group]:
    """The groups with at least MIN_GROUP trials. Groups with the same members count once."""
    found = defaultdict(list)
    for trial in trials:
        for name in dict.fromkeys(trial.group_names):
            found[name].append(trial)
    distinct: dict[frozenset[Trial[Any]], Group] = {}
    for name, members in found.items():
        if len(members) >= MIN_GROUP:
            distinct.setdefault(frozenset(members), Group(name, members))
    return list(distinct.values())
