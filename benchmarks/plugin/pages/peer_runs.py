"""The stored runs of `make peers`, merged case by case."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from .. import stored

SUITE = Path(__file__).parents[2] / "suite"


@dataclass(eq=False)
class Run:
    number: int
    date: str
    commit: str
    versions: dict[str, str]


@dataclass
class Race:
    """One case against one peer, in one run. Its ratio is the peer's time over ours."""

    run: Run
    family: str
    name: str
    seconds: float
    ratio: float
    interval: list[float] | None
    peer: str
    against: list[str]  # all the libraries that have a figure for the case

    @property
    def has_one_run(self) -> bool:
        """A peer that was far behind in its first run got no more, so its interval is unbounded."""
        return bool(self.interval and not self.interval[0])

    @property
    def is_clear(self) -> bool:
        """Whether its interval leaves out 1. Without one, it is taken at its word."""
        return not self.interval or not self.interval[0] <= 1 <= self.interval[1]

    @property
    def is_lost(self) -> bool:
        """Whether its whole interval lies below 1, as in docs/performance.md."""
        return self.ratio < 1 and self.is_clear

    @property
    def rank(self) -> tuple[bool, float]:
        """The worst first. A loss is worse than any lower figure that noise can explain."""
        return not self.is_lost, self.ratio


@dataclass
class PeerTable:
    """The runs of one machine on one ISA: either those of commits, or those with edits."""

    isa: str
    has_edits: bool
    # By case and by library. A run replaces only the figures of the libraries that it had.
    latest: dict[str, dict[str, Race]] = field(default_factory=dict)
    without_peer: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.isa + "-edited" * self.has_edits

    def add(self, run: Run, case: dict[str, Any]) -> None:
        earlier = self.latest.get(case["case"], {})
        kept = {library: race for library, race in earlier.items() if library not in run.versions}
        self.latest[case["case"]] = kept | _races(run, case)

    @cached_property
    def races(self) -> dict[str, Race]:
        """Each case against the peer that it does worst against, once all runs are added."""
        return {
            name: replace(min(races.values(), key=lambda x: x.rank), against=sorted(races))
            for name, races in self.latest.items()
        }

    def of_family(self, family: str) -> list[Race]:
        """By the suite's name, which has no dtype; the worst first."""
        return [race for race in self.worst_first if race.family.split()[0] == family]

    @property
    def worst_first(self) -> list[Race]:
        return sorted(self.races.values(), key=lambda race: race.rank)

    @property
    def losses(self) -> list[Race]:
        return [race for race in self.worst_first if race.is_lost]

    @property
    def behind_within_noise(self) -> list[Race]:
        return [race for race in self.worst_first if race.ratio < 1 and not race.is_lost]

    @property
    def runs(self) -> list[Run]:
        used = {race.run for race in self.races.values()}
        return sorted(used, key=lambda run: -run.number)

    @property
    def families(self) -> dict[str, list[Race]]:
        """That with the worst case first."""
        groups = defaultdict(list)
        for race in self.worst_first:
            groups[race.family].append(race)
        return groups

    @property
    def families_left_out(self) -> list[str]:
        names = (path.stem for path in sorted(SUITE.glob("[a-z]*.py")))
        return [name for name in names if not self.of_family(name)]


def mean_of(races: list[Race]) -> float:
    return geometric_mean(race.ratio for race in races)


def load(machine_folder: Path, problems: list[str]) -> list[PeerTable]:
    """Nobody can measure uncommitted edits again, so their figures replace none of a commit."""
    tables: dict[tuple[bool, str], PeerTable] = {}
    for number, (first, *cases) in enumerate(stored.races(machine_folder, problems), 1):
        run = Run(number, first["date"], first["commit"], first["versions"])
        isa = re.sub(r".*\((.*)\)", r"\1", run.versions["kernelops"])
        committed, edited = (tables.setdefault((x, isa), PeerTable(isa, x)) for x in (False, True))
        table = edited if first["uncommitted_changes"] else committed
        for case in cases:
            if table is committed:  # The edits have been committed by now, or given up.
                edited.latest.pop(case["case"], None)
            if case["ratio"]:
                table.add(run, case)
            else:
                table.without_peer.add(case["case"])
        table.without_peer -= table.latest.keys()
    return [table for table in tables.values() if table.latest]


def _races(run: Run, case: dict[str, Any]) -> dict[str, Race]:
    """Each library's fastest formulation. A label starts with its library."""
    # The others may have had a single run, so the one that the race has named comes first.
    ranked = sorted(case["ratios"].items(), key=lambda x: (x[0] != case["fastest_peer"], x[1]))
    races: dict[str, Race] = {}
    for label, (ratio, *interval) in ranked:
        fields = case["family"], case["case"], case["seconds"], ratio, interval or None, label
        races.setdefault(label.split()[0], Race(run, *fields, []))
    return races
