"""What is known of each case, and of each group of cases, in a comparison of two builds."""

import itertools
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..cases import Point, points_of
from .verdicts import UNDECIDED, Estimate, estimate

FAILED, NEWLY_SKIPPED, NEW, SKIPPED = "failed", "newly skipped", "new", "skipped"
MIN_GROUP = 4


class PairedRun(NamedTuple):
    """`typical` and `overall` are logarithms of the ratio: in the middle slices, and in all."""

    typical: float
    overall: float
    medians: tuple[float, float]
    means: tuple[float, float]

    @classmethod
    def of(cls, before: Sequence[float], after: Sequence[float]) -> "PairedRun":
        logs = sorted(math.log(y / x) for x, y in zip(before, after, strict=True))
        typical = statistics.fmean(logs[len(logs) // 4 : len(logs) - len(logs) // 4])
        means = statistics.fmean(before), statistics.fmean(after)
        medians = statistics.median(before), statistics.median(after)
        return cls(typical, math.log(means[1] / means[0]), medians, means)


@dataclass(eq=False)
class Trial:
    benchmark: dict[str, Any]
    index: int
    runs: list[PairedRun] = field(default_factory=list)
    verdict: str = UNDECIDED
    # The verdict rests on the mean of all calls, since the typical call is no slower.
    in_some_calls: bool = False
    # For each build: why it failed; and its values, where the other build has none.
    errors: list[str] = field(default_factory=lambda: ["", ""])
    alone: list[list[float]] = field(default_factory=lambda: [[], []])
    seconds: float = 0

    @property
    def point(self) -> Point:
        return points_of(self.benchmark["params"])[self.index]

    @property
    def identity(self) -> tuple[str, str, Point]:
        return self.benchmark["name"], self.benchmark["version"], self.point

    @property
    def family(self) -> str:
        return str(self.benchmark["name"].partition(".")[0])

    @property
    def label(self) -> str:
        name = self.benchmark["name"].partition(".")[2].removesuffix(".track_time")
        return f"{name}({', '.join(self.point)})" if self.point else name

    @property
    def pattern(self) -> str:
        """A --bench pattern for this case alone, with nothing that a shell's quotes would break."""
        values = list(itertools.product(*self.benchmark["params"]))[self.index]
        name = self.benchmark["name"] + (f"({', '.join(values)})" if values else "")
        return re.sub(r"[^\w ,/>=-]", ".", name) + "$"

    @property
    def work(self) -> dict[str, Any] | None:
        return self.benchmark["work"][self.index] if "work" in self.benchmark else None

    @property
    def logs(self) -> list[float]:
        return [x.overall if self.in_some_calls else x.typical for x in self.runs]

    @property
    def estimate(self) -> Estimate | None:
        return estimate(self.logs) if self.runs and not any(self.errors) else None

    @property
    def values(self) -> Sequence[float | None]:
        """Before and after, as measured in the paired run that came nearest to the ratio."""
        if not (found := self.estimate):
            return [min(x, default=None) for x in self.alone]
        pairs = (x.means if self.in_some_calls else x.medians for x in self.runs)
        return min(pairs, key=lambda x: abs(math.log(x[1] / x[0] / found.ratio)))

    def samples(self, side: int) -> list[float]:
        return [x.means[side] for x in self.runs] + self.alone[side]


@dataclass(eq=False)
class Group:
    """Cases of one device. Those of a round share its state, so a round is one observation."""

    name: str
    members: list[Trial]
    logs: list[float] = field(default_factory=list)
    verdict: str = UNDECIDED

    @property
    def estimate(self) -> Estimate | None:
        return estimate(self.logs) if self.logs else None


def trials_of(benchmarks: Any) -> list[Trial]:
    selection = benchmarks.benchmark_selection
    return [Trial(x, index) for name, x in benchmarks.items() for index in selection[name] or [0]]


def groups_of(trials: Sequence[Trial]) -> list[Group]:
    """Each family and each benchmark that has enough cases, once."""
    found = defaultdict(list)
    for trial in trials:
        for name in (trial.family, trial.benchmark["name"].rpartition(".")[0]):
            found[name + " on the gpu" * ("gpu" in trial.point)].append(trial)
    distinct: dict[frozenset[Trial], Group] = {}
    for name, members in found.items():
        if len(set(members)) >= MIN_GROUP:
            distinct.setdefault(frozenset(members), Group(name, list(dict.fromkeys(members))))
    return list(distinct.values())
