"""Links a measured commit to its references, in paired runs."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from .. import asv_compat
from ..cases import Case
from ..errors import BuildError
from ..history import references
from ..history.series import Series, Track, arrange
from ..measure.build_pair import BuildPair
from ..measure.builds import digest_of
from ..measure.comparison import Rules, compare
from ..measure.suite import Suite
from ..report.meter import Meter
from ..selection import select_to_run
from ..stats.trials import Trial
from ..store import links
from ..store.results import Store
from .options import budget_seconds, is_experiment
from .testbed import Testbed

# A case gets further runs, within the budget, while it may be this far from its expected ratio.
FACTOR = 1.05
BUDGET_PER_CASE, MIN_BUDGET = 0.4, 15.0


def series_of(testbed: Testbed, environment: str, store: Store | None = None) -> Series | None:
    """This machine's series in an environment, with the links that are stored by now."""
    store = store or testbed.project.load()
    key = f"{testbed.machine['machine']}/{environment}"
    own = replace(store, results=[x for x in store.results if x.series == key], problems=[])
    commits = testbed.project.repo.all_commits(testbed.project.conf.branches)
    return next(iter(arrange(own, commits)), None)


def selected(series: Series, tracks: Iterable[Track], patterns: Sequence[str]) -> list[Track]:
    cases = set(select_to_run([track.case for track in series.tracks], patterns))
    return [track for track in tracks if track.case in cases]


def link_of(
    commits: Sequence[str], digests: Sequence[str], source: str, trials: Iterable[Trial[Case]]
) -> links.Link:
    timed = [trial for trial in trials if trial.subject.is_time]
    logs = {x.subject.identity: x.logs if x.estimate and x.has_ratio else [] for x in timed}
    work = {x.subject.identity: y for x in timed if (y := x.subject.work_digest)}
    return links.Link(commits[0], commits[1], (digests[0], digests[1]), source, logs, work)


def measure_link(pair: BuildPair, expected: Iterable[float]) -> list[Trial[Case]]:
    """Measure a link. `expected` has each case's log ratio if the commit changed nothing."""
    pair.groups, pair.checks = [], False  # The runs of both commits have checked the answers.
    for trial, ratio in zip(pair.trials, expected, strict=True):
        trial.expected = ratio
    budget = budget_seconds(max(BUDGET_PER_CASE * len(pair.trials), MIN_BUDGET))
    with Meter("Linking") as meter:
        return compare(pair, Rules(FACTOR, budget), asv_compat.info, meter.update)


class Linker:
    """Links commits in one environment. It reads results once, and links after each change."""

    def __init__(self, testbed: Testbed, suite: Suite, patterns: Sequence[str]) -> None:
        self._testbed, self._suite, self._patterns = testbed, suite, patterns
        self._store = testbed.project.load()
        self._digest = functools.cache(self._build)
        if is_experiment(suite.attributes):
            asv_compat.info("-a changes how calls are sampled, so this run stores no link")

    def link(self, commit: str, only_missing: bool) -> None:
        """Link a commit to its references. `only_missing` skips cases that are already linked."""
        if is_experiment(self._suite.attributes):
            return
        series = self._series()
        hashes = [x.hash for x in series.commits] if series else []
        if not series or commit not in hashes or len(hashes) < 2:
            return
        place = hashes.index(commit)
        due = self._due(series, place, only_missing)
        if not (due and (digest := self._digest(commit))):
            return
        identical = series.network.commit_built_as(digest)
        if identical and series.network.node(identical) != series.nodes[place]:
            self._save_identical(series, identical, commit, digest)
            return self.link(commit, only_missing=True)
        ancestors = self._testbed.project.repo.ancestors(commit)
        nearest = references.neighbours(series, place, ancestors)
        measure = functools.partial(self._measure, series, commit)
        wanted = {
            track: references.candidates(series, track, nearest, only_missing) for track in due
        }
        if not (references.follow(wanted, measure) and (series := self._series())):
            return
        if references.is_long_link_due(series.network.links):
            due = self._due(series, place, only_missing=False)
            wanted = {x: references.long_candidates(series, x, nearest, place) for x in due}
            references.follow(wanted, measure, most=1)

    def join_neighbours(self, commits: Collection[str]) -> None:
        """Link unlinked results next to these commits, such as a machine's first result."""
        if series := self._series():
            tracks = selected(series, series.tracks, self._patterns)
            for place in references.loose_neighbours(series, tracks, commits):
                self.link(series.commits[place].hash, only_missing=True)

    def _series(self) -> Series | None:
        return series_of(self._testbed, self._suite.env.name, self._store)

    def _due(self, series: Series, place: int, only_missing: bool) -> list[Track]:
        return selected(series, references.linkable(series, place, only_missing), self._patterns)

    def _measure(
        self, series: Series, commit: str, reference: str, expected: Mapping[Track, float]
    ) -> set[Track] | None:
        commits, cases = (reference, commit), [track.case for track in expected]
        if not all(digests := list(map(self._digest, commits))):
            return None
        if digests[0] == digests[1]:
            self._save_identical(series, reference, commit, digests[0])
            return set(expected)
        asv_compat.info(f"Linking {commit[:8]} to {reference[:8]}")
        pair = BuildPair(self._suite, list(map(self._suite.build, commits)), cases)
        trials = measure_link(pair, expected.values())
        link = link_of(commits, digests, links.RUN, trials)
        links.save(series.folder, self._suite.env.name, link)
        if failed := [trial for trial in trials if any(trial.errors)]:
            asv_compat.warn(
                f"{len(failed)} failed in this link, such as {failed[0].subject.label}: "
                f"{max(failed[0].errors)}"
            )
        return {track for track in expected if link.logs[track.case.identity]}

    def _save_identical(self, series: Series, identical: str, commit: str, digest: str) -> None:
        asv_compat.info(
            f"{commit[:8]} builds the same files as {identical[:8]}, so the two share their links"
        )
        link = link_of((identical, commit), (digest, digest), links.RUN, ())
        links.save(series.folder, self._suite.env.name, link)

    def _build(self, commit: str) -> str:
        """Build a commit and return the build's digest, or "" if the build fails."""
        try:
            return digest_of(self._suite.build(commit))
        except BuildError as error:
            asv_compat.warn(f"{commit[:8]} no longer builds, and gets no link:\n{error}")
            return ""
