"""Arranges stored results by commit, for each machine and set of conditions."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..cases import Point, points_of
from ..git import Commit
from ..store.results import Outcome, Result, Store, kind_of


@dataclass
class Track:
    """One case, with an entry for each commit of its series."""

    benchmark: str
    point: Point
    work: dict[str, Any] | None
    outcomes: list[Outcome]
    highs: list[float | None]
    on_branch: list[int]  # the places of the branch's commits

    @property
    def family(self) -> str:
        return self.benchmark.partition(".")[0]

    @property
    def device(self) -> str:
        return "gpu" if "gpu" in self.point else "cpu"

    @property
    def name(self) -> str:
        return f"{self.benchmark.split('.')[-2]}({', '.join(self.point)})"

    @cached_property
    def latest(self) -> Outcome:
        """A run with a filter does not hide what an earlier commit measured."""
        return next(filter(None, (self.outcomes[x] for x in reversed(self.on_branch))), None)

    @cached_property
    def measured(self) -> list[tuple[int, float]]:
        return [(x, value) for x in self.on_branch if isinstance(value := self.outcomes[x], float)]


@dataclass
class Series:
    """Results that can be compared with each other, oldest first."""

    key: str
    results: list[Result]
    commits: list[Commit]
    tracks: list[Track] = field(default_factory=list)

    @property
    def machine(self) -> dict[str, str]:
        return self.results[-1].machine

    @property
    def conditions(self) -> dict[str, str]:
        return {x.removeprefix("BENCH_").lower(): y for x, y in self.results[-1].conditions.items()}

    @property
    def folder(self) -> Path:
        return self.results[-1].path.parent

    @property
    def label(self) -> str:
        given = self.conditions
        words = [
            given.get("isa"),
            given.get("blas"),
            "threads" in given and f"{given['threads']} threads",
        ]
        words += [
            f"Python {self.machine.get('python')}",
            given.get("mode") != "full" and given.get("mode"),
        ]
        return f"{self.machine['machine']} ({', '.join(x for x in words if x)})"

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(kind_of(track.latest) for track in self.tracks)

    def counts_at(self, place: int) -> Counter[str]:
        return Counter(kind_of(track.outcomes[place]) for track in self.tracks)

    @property
    def failures(self) -> list[Track]:
        return [track for track in self.tracks if kind_of(track.latest) == "failed"]


def arrange(store: Store, commits: dict[str, Commit]) -> list[Series]:
    """Full runs come first and quick ones last; within a mode, the newest commit leads."""
    order = {commit: place for place, commit in enumerate(commits)}
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in sorted(store.results, key=lambda x: order.get(x.commit, -1)):
        if result.commit in commits:
            groups[f"{result.machine['machine']}/{result.environment}"].append(result)
    if gone := sorted({x.commit[:8] for x in store.results if x.commit not in commits}):
        store.problems.append(
            f"This repository no longer has {', '.join(gone[:5])}{' and more' * (len(gone) > 5)}. "
            "Those results are kept and exported, but not plotted."
        )
    found = [Series(key, x, [commits[y.commit] for y in x]) for key, x in groups.items()]
    changed = {name for series in found for name in _fill(series, store.benchmarks)}
    for name in sorted(changed) if store.benchmarks else ():
        store.problems.append(
            f"The grid or the version of {name} has changed. Results of cases that it no longer "
            "has are kept and exported, but not plotted."
        )
    ranks = {"paired": 1, "quick": 2}
    found.sort(
        key=lambda x: (ranks.get(x.conditions.get("mode", ""), 0), -order[x.commits[-1].hash])
    )
    return found


def _fill(series: Series, benchmarks: dict[str, Any]) -> set[str]:
    """Add the tracks, and return the benchmarks that have results which fit none."""
    changed = {name for result in series.results for name in result.rows if name not in benchmarks}
    everywhere = list(range(len(series.commits)))
    on_branch = [place for place in everywhere if series.commits[place].on_branch] or everywhere
    for name, benchmark in benchmarks.items():
        points = points_of(benchmark["params"])
        outcomes: list[list[Outcome]] = []
        highs: list[list[float | None]] = []
        for result in series.results:
            row = result.rows.get(name)
            if row and row.version != benchmark["version"]:
                changed.add(name)
                row = None
            if row and row.points == points:
                outcomes.append(row.outcomes)
                highs.append(row.highs)
                continue
            places = {point: place for place, point in enumerate(row.points if row else ())}
            changed |= {name} if places.keys() - set(points) else set()
            outcomes.append(
                [row.outcomes[places[x]] if row and x in places else None for x in points]
            )
            highs.append([row.highs[places[x]] if row and x in places else None for x in points])
        works = benchmark.get("work") or [None] * len(points)
        columns = zip(
            points, works, zip(*outcomes, strict=True), zip(*highs, strict=True), strict=True
        )
        for point, work, column, high in columns:
            values = [float(x) if isinstance(x, int) else x for x in column]
            series.tracks.append(Track(name, point, work, values, list(high), on_branch))
    return changed
