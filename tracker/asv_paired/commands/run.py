"""`asv run`: measures each commit alone, with asv's options and into asv's files, and links it."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from .. import asv_compat, listings
from ..asv_compat import Environment
from ..cases import Case
from ..errors import BuildError, UserError
from ..exit_codes import BROKEN
from ..measure.plain_run import PlainRun
from ..project import Project
from ..report.meter import Meter
from ..report.units import counted
from ..selection import select_to_run
from ..store import coverage
from ..store.notes import FAILED
from ..store.progress import Progress
from ..store.results import AFFINITY, FULL, QUICK, Result, kind_of
from .discovery import first_listing
from .linking import Linker
from .options import budget_seconds, warn_of_idle_attributes
from .plain_values import PlainValues
from .testbed import Testbed, affinity_of, open_testbed

# With this pattern, asv only lists the benchmarks.
JUST_DISCOVER = "just-discover"


def run(project: Project, args: Any, stock: Callable[..., Any]) -> int:
    settings = project.settings
    if settings.record_samples:
        args.record_samples |= not asv_compat.given_options("record_samples")
        args.show_stderr = True
    args.record_samples |= args.append_samples
    args.launch_method = args.launch_method or project.conf.launch_method or settings.launch_method
    with open_testbed(project, args, QUICK if args.quick else FULL) as testbed:
        commits = _choose_commits(testbed)
        if affinity := affinity_of(project, args):
            asv_compat.info(f"On these cores the results are a series of their own: {affinity}")
        budget_seconds(0)  # Reject an invalid BENCH_BUDGET now, rather than after the run.
        if not (cases := _choose_cases(testbed, commits)):
            return 0
        with _resuming(testbed) as progress:
            values = _measure(testbed, commits, cases, progress)
        if settings.links and testbed.is_built and not args.quick:
            _link(testbed, [x for x in values if x.is_stored])
        settings.after_run(testbed)
    return BROKEN if any(x.has_failed for x in values) else 0


def _choose_commits(testbed: Testbed) -> list[str]:
    """The commits to run. An existing environment runs once, with a commit only if one is given."""
    project, args = testbed.project, testbed.args
    args.set_commit_hash = args.set_commit_hash and project.resolve(args.set_commit_hash)
    if not testbed.is_built:
        if args.range:
            raise UserError(
                f"An existing environment has one build, so it takes no range such as {args.range}."
                " --set-commit-hash says which commit that build is."
            )
        is_mixed = any(env.is_managed for env in testbed.environments)
        return [args.set_commit_hash or (project.resolve("HEAD") if is_mixed else "")]
    if not args.no_pull:
        project.asv_repo.pull()
    project.use_existing_branches()
    # With several branches, a bare run is asv's way to measure the tip of each.
    if not args.range and len(project.branches) == 1:
        args.range = "HEAD"
    project.warn_of_uncommitted_changes()

    def measured() -> list[str]:
        return list(dict.fromkeys(x.commit for x in _existing(testbed, args.range == "NEW")))

    if not (commits := asv_compat.commits_to_run(project.conf, project.asv_repo, args, measured)):
        raise UserError(f"No commit hashes are selected by {args.range}.")
    return commits


def _choose_cases(testbed: Testbed, commits: Sequence[str]) -> list[Case]:
    """List the suite, write benchmarks.json, and return the selected cases."""
    project, patterns = testbed.project, testbed.args.bench or []
    every, commit = first_listing(testbed, commits)
    listings.save(project, every, listings.origin_of(project, commit or "HEAD"))
    cases = select_to_run(every, patterns)
    if not cases and JUST_DISCOVER not in patterns:
        families = ", ".join(sorted({case.family for case in every})) or "no benchmark"
        wanted = " or ".join(patterns) or "anything"
        raise UserError(f"No case matches {wanted}. The suite has {families}.")
    warn_of_idle_attributes(testbed.attributes, cases)
    return cases


def _measure(
    testbed: Testbed, commits: Sequence[str], cases: Sequence[Case], progress: Progress | None
) -> list[PlainValues]:
    args, wanted = testbed.args, _unmeasured(testbed, commits, cases)
    sizes = counted(len(commits), "commit"), counted(len(testbed.environments), "environment")
    asv_compat.info(f"Running {counted(len(cases))} ({' * '.join(sizes)})")
    with contextlib.ExitStack() as stack:
        suites = {x: stack.enter_context(testbed.open_suite(x)) for x in testbed.environments}
        jobs: dict[str, list[PlainValues]] = defaultdict(list)
        for (commit, env), own in wanted.items():
            plain = PlainRun(suites[env], own, args.quick, args.profile)
            jobs[commit].append(PlainValues(testbed, suites[env], commit, plain, progress))
        every = [job for own in jobs.values() for job in own]
        most = max((x.plain.rounds_of(y) for x in every for y in x.plain.tallies), default=0)
        rounds = list(range(most, 0, -1))
        for turn in [[x] for x in rounds] if args.interleave_rounds else [rounds]:
            # Back and forth, so that a drift of the machine favours neither end of the range.
            is_reversed = args.interleave_rounds and turn[0] % 2 == 0
            for commit in reversed(jobs) if is_reversed else jobs:
                if commit:
                    name = testbed.project.asv_repo.get_decorated_hash(commit, 8)
                    asv_compat.info(f"For {testbed.project.conf.project} commit {name}:")
                asv_compat.install_ahead([x.suite.env for x in jobs[commit]], commit, args.parallel)
                for job in jobs[commit]:
                    _take_rounds(job, commit, turn)
    return every


def _take_rounds(job: PlainValues, commit: str, rounds: Sequence[int]) -> None:
    suite, start, is_last = job.suite, time.monotonic(), rounds[-1] == 1
    try:
        build = suite.install(commit)
    except BuildError as error:
        if is_last:
            asv_compat.warn(f"{commit[:8]} did not build in {suite.env.name}:\n{error}")
            job.store_unbuilt()
        return
    job.build_seconds += time.monotonic() - start
    asv_compat.info(f"Benchmarking {suite.env.name}")
    with Meter(f"Measuring {commit[:8]}".strip()) as meter:
        start = time.monotonic()
        for name, number in job.plain.take(build, rounds):
            spent, left = time.monotonic() - start, job.plain.seconds_left()
            meter.update(spent / (spent + left), seconds_left=left)
            if number == 1:
                job.add(name)
    if is_last:
        job.store()


def _existing(testbed: Testbed, must_cover: bool) -> list[Result]:
    """The stored results with this run's mode and cores.

    asv counts a commit as measured if it has any file, even from a run of one benchmark. With
    `must_cover`, a filtered run counts only if it has all the wanted cases.
    """
    args = testbed.args
    store, affinity = testbed.project.load(), affinity_of(testbed.project, args)
    alike = [x for x in store.results if coverage.is_alike(x, testbed.mode, affinity.get(AFFINITY))]
    wanted = coverage.wanted_cases(store, args.bench or [])
    return [x for x in alike if not (must_cover and x.is_filtered) or coverage.covers(x, wanted)]


def _unmeasured(
    testbed: Testbed, commits: Sequence[str], cases: Sequence[Case]
) -> Mapping[tuple[str, Environment], list[Case]]:
    """The cases that the options --skip-existing... leave, for each commit in each environment."""
    args = testbed.args
    kinds = {FAILED} if args.skip_existing or args.skip_existing_failed else set()
    if args.skip_existing or args.skip_existing_successful:
        kinds |= {"measured", "skipped"}
    wanted = {(commit, env): list(cases) for commit in commits for env in testbed.environments}
    results = (
        _existing(testbed, args.skip_existing_commits)
        if kinds or args.skip_existing_commits
        else []
    )
    for result in (x for x in results if x.machine["machine"] == args.machine):
        known = {x for x, y in coverage.outcomes_of(result).items() if kind_of(y) in kinds}
        for env in testbed.environments if result.commit in commits else ():
            if args.skip_existing_commits:
                wanted[result.commit, env] = []
            elif env.name == result.environment:
                wanted[result.commit, env] = [x for x in cases if x.identity not in known]
    return {key: own for key, own in wanted.items() if own}


def _resuming(testbed: Testbed) -> contextlib.AbstractContextManager[Progress | None]:
    args = testbed.args
    # Do not resume where replayed samples would be appended twice, or would lack a profile.
    if args.append_samples or args.profile or not (testbed.is_built or args.set_commit_hash):
        return contextlib.nullcontext()
    return testbed.resuming([args.range, args.set_commit_hash], "samples")


def _link(testbed: Testbed, stored: Collection[PlainValues]) -> None:
    """Link the commits, oldest first. One may be linked already, as another's reference."""
    for env in testbed.environments:
        if saved := {x.commit for x in stored if x.suite.env is env}:
            commits = [x for x in testbed.project.repo.all_commits() if x in saved]
            with testbed.open_suite(env) as suite:
                linker = Linker(testbed, suite, testbed.args.bench or [])
                for commit in commits:
                    linker.link(commit, only_missing=len(commits) > 1)
                linker.join_neighbours(commits)
