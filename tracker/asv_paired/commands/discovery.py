"""Lists the suite for a command that measures one build at a time. `asv check` stops there."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import asv_compat
from ..cases import Case
from ..errors import BuildError, UserError
from ..measure import tasks
from ..measure.imports import Build
from ..measure.request import AsvSuite
from ..measure.suite import Suite, UnlistedError
from ..project import Project
from ..report.units import counted
from ..store.results import FULL
from .testbed import Testbed, open_testbed


def first_listing(
    testbed: Testbed,
    commits: Sequence[str],
    then: Callable[[Suite, Build], None] = lambda suite, build: None,
) -> tuple[list[Case], str]:
    """Return the cases and the commit that they were listed on, and call `then` on its build.

    As in asv, the first of `commits` is tried first, then the branches' tips, then the rest.
    """
    project, errors = testbed.project, list[str]()
    asv_compat.info("Discovering benchmarks")
    for env in testbed.environments:
        tips = map(project.repo.commit_of, project.conf.branches) if env.is_managed else ()
        with testbed.open_suite(env) as suite:
            for commit in dict.fromkeys([*commits[:1], *filter(None, tips), *commits[1:]]):
                try:
                    cases = suite.cases(build := suite.install(commit))
                except BuildError as error:
                    errors.append(f"{commit[:8]} did not build:\n{error}")
                except UnlistedError as error:
                    errors.append(str(error))
                else:
                    if errors:
                        asv_compat.warn(f"{errors[0]}\nSo the suite is listed on {commit[:8]}.")
                    then(suite, build)
                    return cases, commit
    raise UserError(errors[0])


def check(project: Project, args: Any, stock: Callable[..., Any]) -> None:
    """`asv check`: list the suite to check attributes, and let asv_runner check arguments."""
    with open_testbed(project, args, FULL) as testbed:
        if testbed.is_built:
            project.use_existing_branches()
        commit = project.resolve("HEAD") if testbed.is_built else ""
        cases, _ = first_listing(testbed, [commit], _check_arguments)
    asv_compat.info(f"No problems found in {counted(len(cases))}.")


def _check_arguments(suite: Suite, build: Build) -> None:
    if suite.layout.folder:
        with suite.server(build) as server:
            task = partial(tasks.check_arguments, build, AsvSuite(str(suite.layout.folder)))
            is_right = server.call(task)
        if not is_right:
            raise UserError(f"The suite has a mistake:\n{server.process.printed}")
