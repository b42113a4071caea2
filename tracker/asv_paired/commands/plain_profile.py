"""`asv profile`: cProfile's view of one benchmark on one commit, stored or else measured now."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .. import asv_compat
from ..cases import Case
from ..errors import UserError
from ..measure.plain_run import PlainRun
from ..project import Project
from ..selection import select_to_run
from ..store.results import FULL
from .testbed import Testbed, open_testbed


def profile(project: Project, args: Any, stock: Callable[..., Any]) -> None:
    viewers = asv_compat.profile_viewers()
    if args.gui == "list":
        asv_compat.info("\n".join(["The viewers:", *map(": ".join, viewers.items())]))
        return
    if args.gui and args.gui not in viewers:
        raise UserError(f"--gui: there is no viewer {args.gui}. --gui=list names them.")
    if not args.benchmark:
        raise UserError("Name the benchmark to profile.")
    if args.output and not Path(args.output).absolute().parent.is_dir():
        raise UserError(f"--output: there is no folder {Path(args.output).parent}.")
    with open_testbed(project, args, FULL) as testbed:
        if args.revision and not testbed.is_built:
            raise UserError("An existing environment has one build, so it takes no revision.")
        commit = project.resolve(args.revision or "HEAD") if testbed.is_built else ""
        data = (commit and not args.force and _stored(testbed, commit)) or _measure(testbed, commit)
    if args.output and not args.gui:
        Path(args.output).write_bytes(data)
    else:
        asv_compat.show_profile(data, args.gui)


def _stored(testbed: Testbed, commit: str) -> bytes | None:
    """The profile that `asv run --profile` has stored for this commit, if any."""
    name = testbed.args.benchmark
    for env in testbed.environments:
        results = asv_compat.open_results(asv_compat.Results, env, testbed.machine, commit, True)
        if results.has_profile(name):
            return bytes(results.get_profile(name))
    return None


def _measure(testbed: Testbed, commit: str) -> bytes:
    with testbed.open_suite() as suite:
        build = suite.install(commit)
        cases = _one_benchmark(suite.cases(build), testbed.args.benchmark)
        plain = PlainRun(suite, cases, is_quick=False, wants_profile=True)
        list(plain.take(build, [1]))
    for case, tally in plain.tallies.items():
        if tally.failure:
            raise UserError(f"{case.label} failed: {tally.failure}")
    if not (data := asv_compat.combined_profile([x.profile for x in plain.tallies.values()])):
        raise UserError(f"{cases[0].name} is skipped, or runs where a profile cannot see it.")
    return data


def _one_benchmark(every: Sequence[Case], pattern: str) -> list[Case]:
    """The cases of the one benchmark whose whole name matches the pattern, as in asv."""
    cases = [x for x in select_to_run(every, []) if x.name == pattern]
    cases = cases or select_to_run(every, [f"^{pattern}$"])
    if len(names := {case.name for case in cases}) != 1:
        raise UserError(f"{pattern} must match one benchmark, not {len(names)}.")
    return cases
