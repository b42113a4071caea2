"""The stored runs of `make peers`, merged case by case."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from asv_paired.store import records

SUITE = Path(__file__).parents[2] / "suite"


@dataclass(eq=False)
class Run:
    number: int
    date: str
    commit: str
    has_edits: bool
    versions: dict[str, str]


@dataclass
class Race:
    """One case of one run. Its ratio is the fastest peer's time over ours."""

    run: Run
    family: str
    name: str
    seconds: float
    ratio: float
    interval: list[float] | None
    peer: str
    against: list[str]  # the libraries that had a formulation

    @property
    def is_clear(self) -> bool:
        """Whether its interval leaves out 1. Without one, it is taken at its word."""
        return not self.interval or not self.interval[0] <= 1 <= self.interval[1]


@dataclass
class PeerTable:
    """The runs of one machine on one ISA."""

    isa: str
    races: dict[str, Race] = field(default_factory=dict)
    # Later runs against only some of those peers. They would flatter us in the others' place.
    narrower: dict[str, Race] = field(default_factory=dict)
    without_peer: set[str] = field(default_factory=set)

    def add(self, race: Race) -> None:
        earlier = self.races.get(race.name)
        if earlier and race.run.versions.keys() < earlier.run.versions.keys():
            self.narrower[race.name] = race
        else:
            self.races[race.name] = race
            self.narrower.pop(race.name, None)

    def of_family(self, family: str) -> list[Race]:
        """By the suite's name, which has no dtype; the worst first."""
        return [race for race in self.worst_first if race.family.split()[0] == family]

    @property
    def worst_first(self) -> list[Race]:
        return sorted(self.races.values(), key=lambda race: race.ratio)

    @property
    def losses(self) -> list[Race]:
        return [race for race in self.worst_first if race.ratio < 1]

    @property
    def runs(self) -> list[Run]:
        used = {race.run for race in (*self.races.values(), *self.narrower.values())}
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


def mean_of(races: list[Race]) -> float | None:
    return geometric_mean(race.ratio for race in races) if races else None


def load(machine_folder: Path, problems: list[str]) -> dict[str, PeerTable]:
    """By ISA."""
    tables: dict[str, PeerTable] = {}
    stored = records.read_all(machine_folder, "peers", problems)
    for number, (first, *cases) in enumerate(stored, 1):
        run = Run(
            number, *(first[x] for x in ("date", "commit", "uncommitted_changes", "versions"))
        )
        isa = re.sub(r".*\((.*)\)", r"\1", run.versions["kernelops"])
        table = tables.setdefault(isa, PeerTable(isa))
        for case in cases:
            if case["ratio"]:
                table.add(_race(run, case))
            else:
                table.without_peer.add(case["case"])
        table.without_peer -= table.races.keys()
    return {isa: table for isa, table in tables.items() if table.races}


def _race(run: Run, case: dict[str, Any]) -> Race:
    figures = case["seconds"], case["ratio"], case.get("interval")
    against = sorted({label.split()[0] for label in case.get("samples", ())} - {"kernelops"})
    return Race(run, case["family"], case["case"], *figures, case["fastest_peer"], against)
