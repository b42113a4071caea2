"""Arranges stored results by commit, for each machine and set of conditions."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

from ..cases import Case
from ..git import Commit
from ..store import links, notes
from ..store.results import FULL, PAIRED, QUICK, Outcome, Result, Row, Store, has_run, kind_of
from ..surroundings import Surroundings
from .levels import Fitted, fit_case
from .network import Network

# Magnitudes below SMALLEST are plotted as 0, and above LARGEST as that, so nothing overflows.
SMALLEST, LARGEST = 1e-50, 1e50
NO_ROW = Row(None, (), [], [])


@dataclass(eq=False)
class Track:
    """One case, with an entry for each commit of its series."""

    case: Case
    raw: list[Outcome]
    highs: list[float | None]
    fitted: Fitted
    on_branch: list[int]  # the positions of the branch's commits

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return self.fitted.outcomes

    def value(self, place: int, raw: bool = False) -> float:
        """The fitted or `raw` value at a commit, which must have one."""
        value = (self.raw if raw else self.outcomes)[place]
        assert isinstance(value, float)
        return value

    @cached_property
    def latest_place(self) -> int | None:
        """The last commit with an outcome, so that a filtered run hides no earlier result."""
        return next((x for x in reversed(self.on_branch) if self.outcomes[x] is not None), None)

    @property
    def latest(self) -> Outcome:
        return None if self.latest_place is None else self.outcomes[self.latest_place]

    @property
    def stored_latest(self) -> Outcome:
        """The latest outcome as it was measured, whereas `latest` is fitted to the links."""
        return None if self.latest_place is None else self.raw[self.latest_place]

    @property
    def failing_since(self) -> int | None:
        """The first commit of the failures that last until the latest."""
        known = (x for x in reversed(self.on_branch) if self.outcomes[x] is not None)
        failed = itertools.takewhile(lambda x: kind_of(self.outcomes[x]) == "failed", known)
        return min(failed, default=None)

    @cached_property
    def has_ever_run(self) -> bool:
        return any(map(has_run, self.outcomes))

    @cached_property
    def measured(self) -> list[tuple[int, float]]:
        return [(x, value) for x in self.on_branch if isinstance(value := self.outcomes[x], float)]


@dataclass
class Series:
    """Comparable results, oldest first. A "place" is an index into `results` and `commits`."""

    key: str
    results: list[Result]
    commits: list[Commit]
    network: Network
    tracks: list[Track] = field(default_factory=list)
    label: str = ""

    @cached_property
    def nodes(self) -> list[str]:
        return [self.network.node(commit.hash) for commit in self.commits]

    @cached_property
    def on_branch(self) -> list[int]:
        everywhere = list(range(len(self.commits)))
        return [place for place in everywhere if self.commits[place].on_branch] or everywhere

    @cached_property
    def grids(self) -> dict[str, list[Track]]:
        """Its tracks, by the name of their benchmark."""
        return {x: list(y) for x, y in itertools.groupby(self.tracks, lambda x: x.case.name)}

    @property
    def newest(self) -> Commit:
        return self.commits[self.on_branch[-1]]

    @property
    def machine(self) -> dict[str, str]:
        return self.results[-1].machine

    @property
    def conditions(self) -> dict[str, str]:
        ours = {x: y for x, y in self.results[-1].conditions.items() if x.startswith("BENCH_")}
        return {name.removeprefix("BENCH_").lower(): value for name, value in ours.items()}

    @property
    def folder(self) -> Path:
        return self.results[-1].path.parent

    def surroundings(self, case: Case, place: int) -> Surroundings:
        return notes.surroundings_of(self.results[place].runs, case.name, case.point)

    def is_one_commit(self, start: int, end: int) -> bool:
        return self.commits[end].parent == self.commits[start].hash

    def describe(self) -> str:
        given = dict(self.conditions)
        mode, cores = given.pop("mode", None), given.pop("affinity", None)
        # A bare number says nothing: BENCH_NODES=2 reads "2 nodes".
        words: list[str | None] = [f"{y} {x}" if y.isdecimal() else y for x, y in given.items()]
        words += [cores and f"on cores {cores}"]
        words += [f"Python {self.machine.get('python')}", None if mode == FULL else mode]
        return f"{self.machine['machine']} ({', '.join(filter(None, words))})"

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(kind_of(track.latest) for track in self.tracks)

    @property
    def failures(self) -> list[Track]:
        return [track for track in self.tracks if kind_of(track.latest) == "failed"]


def arrange(store: Store, commits: dict[str, Commit]) -> list[Series]:
    """Group results into series, sorted by mode (full to quick) and then by newest commit."""
    order = {commit: place for place, commit in enumerate(commits)}
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in sorted(store.results, key=lambda x: order.get(x.commit, -1)):
        if result.commit in commits:
            groups[result.series].append(result)
    # Do not warn of lost commits that only the gate has measured: many are squashed or amended.
    kept = (x.commit for x in store.results if x.mode != PAIRED)
    if gone := sorted({commit[:8] for commit in kept if commit not in commits}):
        store.problems.append(
            f"This repository no longer has {', '.join(gone[:5])}{' and more' * (len(gone) > 5)}. "
            "Those results are kept and exported, but not plotted. `git fetch` may bring their "
            "commits; a shallow clone needs `git fetch --unshallow`. If they were rebased away, "
            f"`asv rm commit_hash={gone[0]}` deletes the results of one."
        )
    links_in = cache(lambda folder: links.load(folder, store.problems, store.work))
    found = []
    for key, results in groups.items():
        last = results[-1]
        own = links_in(last.path.parent).get(links.without_mode(last.environment), [])
        network = Network([] if last.mode == QUICK else own)
        found.append(Series(key, results, [commits[x.commit] for x in results], network))
    grids = store.grids()
    changed = {name for series in found for name in _fill(series, grids)}
    if changed and store.benchmarks:
        more = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
        store.problems.append(
            f"The grid, the work or the version of {min(changed)}{more} has changed. Results of "
            "cases that the suite no longer has are kept and exported, but not plotted. "
            "`asv run EXISTING` measures today's cases on those commits."
        )
    found.sort(key=lambda x: (x.results[-1].rank, -order[x.commits[-1].hash]))
    uses = Counter(series.describe() for series in found)
    for series in found:  # Environments may differ in a package alone.
        exact = f"{series.machine['machine']} ({series.results[-1].environment})"
        series.label = series.describe() if uses[series.describe()] == 1 else exact
    return found


def _within_range(outcomes: Sequence[Outcome]) -> list[Outcome]:
    def limited(value: float) -> float:
        return max(min(value, LARGEST), -LARGEST) if abs(value) > SMALLEST else 0.0

    return [
        limited(x) if isinstance(x, float) and not SMALLEST < x < LARGEST else x for x in outcomes
    ]


def _fill(series: Series, grids: dict[str, list[Case]]) -> set[str]:
    """Add a track for each case, and return the benchmarks with results that fit no track."""
    changed = {name for result in series.results for name in result.rows if name not in grids}
    for name, cases in grids.items():
        points, version = tuple(case.point for case in cases), cases[0].benchmark["version"]
        rows = []
        for result in series.results:
            row = result.rows.get(name, NO_ROW)
            if row.version not in (version, None):
                changed.add(name)
                row = NO_ROW
            if row.outdated or (row.points != points and set(row.points) - set(points)):
                changed.add(name)
            rows.append(row.at(points))
        outcomes = zip(*(row.outcomes for row in rows), strict=True)
        highs = zip(*(row.highs for row in rows), strict=True)
        for case, stored, case_highs in zip(cases, outcomes, highs, strict=True):
            levels, raw = series.network.levels(case.identity), _within_range(stored)
            surroundings = partial(series.surroundings, case)
            fitted = fit_case(raw, series.nodes, levels, case.is_time, case.sign, surroundings)
            series.tracks.append(Track(case, raw, list(case_highs), fitted, series.on_branch))
    return changed
