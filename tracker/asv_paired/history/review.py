"""The changes on a branch, by the project's `regressions_*` keys and its accepted slowdowns."""

import contextlib
import functools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .. import accepted
from ..accepted import Acceptance
from ..errors import UserError
from ..project import Project
from ..stats.shifts import CASE_THRESHOLD, GROUP_THRESHOLD
from .changes import Change, Watch
from .detection import detect
from .series import Series, Track


class Review:
    def __init__(self, project: Project, problems: list[str]) -> None:
        self._project, self._problems = project, problems
        self._commits_of = functools.cache(project.repo.first_parents)
        self._accepted_on = functools.cache(self._read_accepted)
        conf = project.conf
        self._first_commits = {
            _compiled(x): y for x, y in (conf.regressions_first_commits or {}).items()
        }
        self._thresholds = {
            _compiled(x): _threshold(y) for x, y in (conf.regressions_thresholds or {}).items()
        }
        self.known: dict[Any, list[Change]] = {}

    def changes(self, series: Series, branch: str | None = None) -> list[Change]:
        """The changes on `branch`, oldest first. The default is the branch that the pages show."""
        if branch is None:
            places, branch = series.on_branch, self._followed(series)
        else:
            places = self._places(series, branch)
        key = series.key, branch, tuple(places)
        if key not in self.known:
            self.known[key] = detect(series, places, self._watched(series, branch))
            self._accept(series, branch, self.known[key])
        return self.known[key]

    def adopt(self, known: dict[Any, list[Change]], problems: list[str]) -> None:
        """Take over what a fork of this process has found."""
        self.known |= known
        self._problems += problems

    def muted(self, series: Series) -> set[Track]:
        """The cases in which the `regressions_*` keys can hide a change."""
        watched = self._watched(series, self._followed(series))
        return {
            x
            for x in series.tracks
            if x not in watched
            or watched[x].first_place
            or (watched[x].threshold or 0) > CASE_THRESHOLD
        }

    def _followed(self, series: Series) -> str:
        named = self._project.conf.branches
        return next((x for x in named if self._places(series, x) == series.on_branch), "HEAD")

    def _places(self, series: Series, branch: str) -> list[int]:
        hashes = set(self._commits_of(branch))
        return [place for place, commit in enumerate(series.commits) if commit.hash in hashes]

    def _watched(self, series: Series, branch: str) -> dict[Track, Watch]:
        """Apply the `regressions_*` keys to `name(params)@branch`. As in asv, the largest wins."""
        first_places = {
            pattern: None if name is None else self._first_place(series, name)
            for pattern, name in self._first_commits.items()
        }
        watched = {}
        for track in series.tracks:
            name = f"{track.case.asv_name}@{branch}"
            starts = [place for pattern, place in first_places.items() if pattern.match(name)]
            given = (value for pattern, value in self._thresholds.items() if pattern.match(name))
            if None not in starts:
                watched[track] = Watch(
                    max(filter(None, starts), default=0), max(given, default=None)
                )
        return watched

    def _first_place(self, series: Series, name: str) -> int:
        if not (commit := self._project.repo.commit_of(name)):
            self._problems.append(f"regressions_first_commits: there is no commit {name!r}.")
            return 0
        earlier = self._project.repo.ancestors(commit) - {commit}
        places = (x for x, one in enumerate(series.commits) if one.hash in earlier)
        return max(places, default=-1) + 1

    def _read_accepted(self, branch: str) -> dict[str, list[Acceptance]]:
        """The accepted slowdowns, by the commit that added them or that they name."""
        repo, found = self._project.repo, defaultdict(list)
        path = accepted.path_in(self._project)
        commits = repo.git("rev-list", "--first-parent", branch, "--", path).split()
        commits = [commit for commit in commits if commit in self._project.public]
        for commit in commits:
            with contextlib.suppress(UserError):  # A later commit may repair the file.
                found[commit] = accepted.added(self._project, repo.commit_of(f"{commit}^"), commit)
        try:
            late = accepted.with_hindsight(self._project, commits[0]) if commits else []
        except UserError as error:
            self._problems.append(str(error))
            return found
        for entry in late:
            if (commit := repo.commit_of(entry.commit)) in self._commits_of(branch):
                found[commit].append(entry)
            else:
                self._problems.append(f"{accepted.FILE}: {branch} has no commit {entry.commit}.")
        return found

    def _accept(self, series: Series, branch: str, changes: Sequence[Change]) -> None:
        by_commit, cases = self._accepted_on(branch), [track.case for track in series.tracks]
        age = {commit: place for place, commit in enumerate(self._commits_of(branch))}
        by_case = {x: accepted.by_case(y, cases) for x, y in by_commit.items()}
        # One entry cannot excuse both a commit's slower code and its slower surroundings in full.
        losses: dict[tuple[int, Track], float] = defaultdict(float)
        for change in changes:
            for member in change.members:
                losses[change.end, member.track] += max(member.size, 0)
        for change in changes:
            start, end = (age.get(series.commits[x].hash, 0) for x in (change.start, change.end))
            within = [by_case[commit] for commit in by_case if end <= age[commit] < start]
            for member in change.members:
                given = [x for entries in within for x in entries.get(member.track.case, ())]
                allowed = math.log(accepted.allowance(given))
                of_group = min(member.size, change.size) if change.group else 0
                if (
                    member.size > 0
                    and losses[change.end, member.track] <= allowed + CASE_THRESHOLD
                    and of_group <= allowed + GROUP_THRESHOLD
                ):
                    member.accepted = given


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UserError(f"{pattern!r} in asv.conf.json is no regular expression: {error}") from None


def _threshold(given: Any) -> float:
    try:
        return math.log1p(abs(float(given)))
    except (TypeError, ValueError):
        raise UserError(f"regressions_thresholds: {given!r} is no number, such as 0.05.") from None
