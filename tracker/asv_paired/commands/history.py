"""Narrows changes, links old results and measures earlier commits, until the time is up."""

import argparse
import contextlib
import itertools
import re
import subprocess
import sys
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from .. import asv_compat
from ..asv_compat import Environment
from ..cases import Case
from ..errors import UserError
from ..exit_codes import BROKEN, ERROR
from ..history.changes import Change
from ..history.references import linkable
from ..history.review import Review
from ..history.series import Series
from ..project import Project
from ..store.coverage import finished_commits
from ..store.links import Identity
from ..store.results import FULL
from .linking import Linker, selected, series_of
from .options import add_testbed_arguments
from .testbed import Testbed, machine_of, open_testbed


def share_of(branch: list[str], share: str) -> list[str]:
    """Runner i of n, given "i/n", takes the commits whose hash leaves that remainder."""
    match = re.fullmatch(r"(\d+)/(\d+)", share)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UserError(f"--share must read like 2/4, not {share!r}")
    return [commit for commit in branch if int(commit, 16) % int(match[2]) == int(match[1]) - 1]


def next_commit(branch: list[str], done: Container[str]) -> str | None:
    """The newest, the oldest, and then the middle of the widest gap. `branch` is oldest first."""
    for end in branch[-1:] + branch[:1]:
        if end not in done:
            return end
    places = [place for place, commit in enumerate(branch) if commit in done]
    width, start = max(((b - a, a) for a, b in itertools.pairwise(places)), default=(1, 0))
    return branch[start + width // 2] if width > 1 else None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("filter", nargs="?", default="", help="as asv's --bench")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--share", default="1/1", help="i/n: the commits of runner i of n")
    add_testbed_arguments(parser)


def commit_within(
    series: Series, change: Change, branch: Sequence[str], untried: Container[str]
) -> str | None:
    """The middle untried commit of those that may have caused a step. `branch` is oldest first."""
    start, end = (series.commits[place].hash for place in (change.start, change.end))
    # A commit that is measured now gets today's surroundings, so it cannot say when those changed.
    if change.is_creep or change.is_of_surroundings or start not in branch or end not in branch:
        return None
    between = [x for x in branch[branch.index(start) + 1 : branch.index(end)] if x in untried]
    return between[len(between) // 2] if between else None


@contextlib.contextmanager
def _keeping_listing(project: Project, is_newest: bool) -> Iterator[None]:
    """Restore benchmarks.json after a run of an older commit: the pages need the newest cases."""
    path = project.results / "benchmarks.json"
    listing = path.read_bytes() if path.exists() and not is_newest else None
    try:
        yield
    finally:
        if listing:
            path.write_bytes(listing)


class _Backfill:
    def __init__(self, project: Project, args: Any) -> None:
        self._project, self._args = project, args
        if not (branch := project.repo.first_parents("HEAD")[::-1]):
            raise UserError(f"{project.repo.path} has no commit.")
        self._branch, self.share = branch, share_of(branch, args.share)
        self._patterns = [args.filter] if args.filter else []
        self._options = [f"--environment={specifier}" for specifier in args.env_spec]
        given = {"machine": args.machine, "config": args.config}
        self._options += [f"--{name}={value}" for name, value in given.items() if value]
        self._machine = machine_of(project, args.machine)["machine"]
        self.done, self.status = self._finished(), 0
        self._narrowed: set[tuple[str, Identity]] = set()
        self._linked: set[tuple[str, str]] = set()

    def take_step(self) -> bool:
        """Return whether there was anything to do."""
        commit = next_commit(self.share, self.done)
        if commit not in self.share[-1:]:
            # Release the lock before measuring, since `asv run` takes it too.
            with open_testbed(self._project, self._args, FULL) as testbed:
                store = self._project.load()
                found = {
                    x: y for x in testbed.environments if (y := series_of(testbed, x.name, store))
                }
                narrowing = next((x for y in found.values() for x in self._narrowings(y)), None)
                if not narrowing and self._link_one(testbed, found):
                    return True
            if narrowing:
                middle, cases = narrowing
                asv_compat.info(f"Narrowing a change of {cases[0].label}: {middle[:8]}")
                self._narrowed |= {(middle, case.identity) for case in cases}
                self._run(middle, [case.pattern for case in cases])
                return True
        if commit:
            self._measure(commit)
        return bool(commit)

    def _narrowings(self, series: Series) -> Iterator[tuple[str, list[Case]]]:
        """Yield commits to measure, open regressions first. Unlinked times wait for links."""
        changes = Review(self._project, []).changes(series)[::-1]
        places = {commit.hash: place for place, commit in enumerate(series.commits)}
        for change in sorted(changes, key=lambda x: not any(y.is_open for y in x.members)):
            alike = (x for x in changes if (x.start, x.end) == (change.start, change.end))
            tracks = selected(series, [y.track for x in alike for y in x.members], self._patterns)
            lacks_links = not change.is_linked and self._project.settings.links
            if not tracks or (lacks_links and tracks[0].case.is_time):
                continue
            untried = {
                commit
                for commit in self.share
                if (commit, tracks[0].case.identity) not in self._narrowed
                and (commit not in places or tracks[0].raw[places[commit]] is None)
            }
            if commit := commit_within(series, change, self._branch, untried):
                yield commit, [track.case for track in tracks]

    def _link_one(self, testbed: Testbed, found: Mapping[Environment, Series]) -> bool:
        """Link the newest commit that lacks a link, and return whether there was one."""
        share = set(self.share) if self._project.settings.links else set()
        for env, series in found.items():
            for place, commit in reversed(list(enumerate(series.commits))):
                if commit.hash not in share or (env.name, commit.hash) in self._linked:
                    continue
                if (due := linkable(series, place, only_missing=True)) and selected(
                    series, due, self._patterns
                ):
                    self._linked.add((env.name, commit.hash))
                    with testbed.open_suite(env) as suite:
                        Linker(testbed, suite, self._patterns).link(commit.hash, only_missing=True)
                    return True
        return False

    def _measure(self, commit: str) -> None:
        finished = self._run(commit, self._patterns)
        if commit not in finished:
            raise UserError(f"asv stored nothing for {commit[:8]}: see its message above.")
        self.done = finished if commit == self.share[-1] else self.done | {commit}

    def _run(self, commit: str, patterns: Sequence[str]) -> set[str]:
        """Run `asv run` on a commit, and return the commits that have all the cases it lists."""
        command = [sys.executable, "-m", "asv", "run", f"{commit}^!", *self._options]
        asv_compat.flush()
        with _keeping_listing(self._project, is_newest=commit == self.share[-1]):
            code = subprocess.run(command + [f"--bench={x}" for x in patterns]).returncode
            self.status = max(self.status, code if code >= 0 else BROKEN)
            return self._finished()

    def _finished(self) -> set[str]:
        return finished_commits(self._project.load(), self._machine, self._args.filter)


def run(project: Project, args: Any) -> int:
    project.use_existing_branches()
    backfill = _Backfill(project, args)
    deadline, longest = time.monotonic() + 60 * args.minutes, 0.0
    has_more = True
    while has_more and (start := time.monotonic()) + longest < deadline:
        try:
            has_more = backfill.take_step()
        except UserError as error:
            asv_compat.error(str(error))
            return backfill.status or ERROR
        longest = max(longest, time.monotonic() - start)
    measured = sum(commit in backfill.done for commit in backfill.share)
    asv_compat.flush()
    more = " Run it again for more." if has_more else ""
    print(f"{measured} of {len(backfill.share)} commits are measured.{more}")
    return backfill.status
