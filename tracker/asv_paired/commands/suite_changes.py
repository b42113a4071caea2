"""How the cases of a comparison differ from those that the base could measure."""

import contextlib
from collections.abc import Sequence

from ..cases import Case, cases_of
from ..measure.imports import Build
from ..measure.processes import RemoteError
from ..measure.suite import Suite
from ..project import Project


def own_cases(project: Project, suite: Suite, base: Build) -> list[Case]:
    """The cases of the base commit's own suite. Raises RemoteError."""
    layout = suite.layout
    if any(map(project.place_in_repository, layout.paths)):  # An outside suite has no history.
        layout = layout.moved(project.repo.path.resolve(), suite.env.checkout(base.commit))
    return cases_of(suite.discover(base, layout))


def is_changed(project: Project, commits: Sequence[str]) -> bool:
    places = list(filter(None, map(project.place_in_repository, project.layout.paths)))
    options = ("-r", "--name-only", *commits, "--", *places)
    if project.layout.pytest is None:
        return bool(places and project.repo.git("diff-tree", *options))
    return bool(project.repo.git("diff-tree", *options, ":(glob)**/conftest.py"))


def withheld(
    suite: Suite, base: Build, old_cases: Sequence[Case], cases: Sequence[Case]
) -> list[Case]:
    """The benchmarks that today's suite defines on the base alone, as `skip_benchmark_if` does."""
    if gone := {case.name for case in old_cases} - {case.name for case in cases}:
        with contextlib.suppress(RemoteError):
            return [case for case in cases_of(suite.discover(base)) if case.name in gone]
    return []


def removed(
    suite: Suite, head: Build, old_cases: Sequence[Case], cases: Sequence[Case]
) -> list[Case]:
    kept = {(case.name, case.point) for case in cases}
    gone = [case for case in old_cases if (case.name, case.point) not in kept]
    if {case.name for case in gone} & {case.name for case in cases}:
        # Match a case by its index if its label changes between listings, as a Mock's does.
        unstable = {(x.name, x.index) for x in suite.cases(head) if (x.name, x.point) not in kept}
        return [case for case in gone if (case.name, case.index) not in unstable]
    return gone


def edited(old_cases: Sequence[Case], cases: Sequence[Case]) -> set[Case]:
    versions = {(case.name, case.point): case.identity for case in old_cases}
    return {x for x in cases if versions.get((x.name, x.point), x.identity) != x.identity}
