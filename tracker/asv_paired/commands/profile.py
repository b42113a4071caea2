"""Profiles one case on two builds with py-spy, native frames included, and prints both.

A profile covers Python's threads, without the set-up and without waits for a lock.
"""

import argparse
import re
import shutil
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .. import asv_compat
from ..cases import Case, is_timeraw
from ..configurations import Configurations
from ..errors import UserError
from ..folders import REPORTS
from ..measure import tasks
from ..measure.imports import Build
from ..measure.processes import RemoteError
from ..measure.suite import Suite
from ..project import Project
from ..report.run_table import align
from ..report.units import format_time
from ..selection import select_to_run
from ..store.results import PAIRED
from .options import add_testbed_arguments
from .sides import Sides
from .testbed import open_testbed
from .unmeasured import unmeasured

ROWS = 15
SECONDS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commits", nargs=2, help="before and after; WORKTREE is the working tree")
    parser.add_argument("filter", help="as asv's --bench, for one case")
    add_testbed_arguments(parser)


def run(project: Project, args: Any) -> None:
    commits = list(map(project.resolve, args.commits))
    files = [REPORTS.absolute() / f"profile-{side}.txt" for side in ("before", "after")]
    with open_testbed(project, args, PAIRED) as testbed, testbed.open_suite() as suite:
        configurations = Configurations(project, args.config, commits)
        sides = Sides(testbed, suite, configurations)
        builds = [sides.build(side, may_fall_back=True) for side in (0, 1)]
        difference = sides.difference(builds)
        remarks = [*configurations.fallbacks, *sides.fallbacks]
        for sentence in [difference.sentence, *remarks, *unmeasured(configurations, [difference])]:
            asv_compat.info(sentence)
        case = _one_case(select_to_run(suite.cases(builds[1]), [args.filter]))
        times = [_record(suite, case, *x) for x in zip(builds, files, strict=True)]
    rename = project.settings.frame_name
    before, after = (own_shares(file.read_text("utf-8", "replace"), rename) for file in files)
    rows = [["function (self time)", *map(project.spell, args.commits)]]
    rows.append(["the whole call", *map(format_time, times)])
    for name, _ in (before | after).most_common(ROWS):
        rows.append([name[:90], *(f"{x[name]:.0%}" if x[name] else "-" for x in (before, after))])
    asv_compat.flush()
    print(f"\n{case.label}\n\n{align(rows, left=1)}\n\nCollapsed stacks, for a flame graph:")
    print(*files, sep="\n")


def own_shares(stacks: str, rename: Callable[[str], str]) -> Counter[str]:
    """Each innermost function's share of the timed calls, from py-spy's collapsed stacks."""
    samples: Counter[str] = Counter()
    for line in stacks.splitlines():
        stack, _, count = line.rpartition(" ")
        # A benchmark may do its work on threads of its own.
        is_timed = f";{tasks.profiled_calls.__name__} " in stack or "_bootstrap (threading" in stack
        is_waiting = ";PyThread_acquire_lock_timed " in stack
        if is_timed and not is_waiting and ";redo_setup " not in stack:
            samples[rename(_short_name(stack.rpartition(";")[2]))] += int(count)
    return Counter({name: count / samples.total() for name, count in samples.items()})


def _short_name(frame: str) -> str:
    """Strip line numbers, addresses and template arguments, which differ between builds."""
    frame = re.sub(r":\d+\)$", ")", re.sub(r"0x[0-9a-f]+", "?", frame))
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>", "", frame)) != frame:
        frame = shorter
    return re.sub(r"\(anonymous namespace\)::|\.cpython-[\w-]+", "", frame)


def _one_case(cases: list[Case]) -> Case:
    if len(cases) != 1:
        examples = "".join(f"\n  {case.label}" for case in cases[:10])
        raise UserError(f"The filter must match one case, not {len(cases)}.{examples}")
    (case,) = cases
    if not case.is_time:
        raise UserError(f"{case.label} measures {case.unit}, and a profile shows time.")
    if is_timeraw(case.name):
        raise UserError(f"{case.label} runs in a process of its own, which a profile cannot see.")
    return case


def _record(suite: Suite, case: Case, build: Build, stacks: Path) -> float:
    """Write the stacks, and return the mean time of a call."""
    spy = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if not spy:
        raise UserError("Profiling needs py-spy: pip install py-spy")
    native = ["--native"] if sys.platform == "linux" else []
    command = [spy, "record", *native, "--format", "raw", "--output", str(stacks), "--"]
    stacks.unlink(missing_ok=True)
    suite.show(build)
    try:
        with (
            suite.working_folders(case, [build]) as (folder,),
            suite.server(build, *command) as server,
        ):
            if isinstance(folder, RemoteError):
                raise folder
            task = partial(tasks.repeat, build, suite.request(build, case), str(folder), SECONDS)
            seconds = server.call(task, SECONDS + suite.timeout(case))
        if not stacks.exists():
            raise RemoteError(server.process.printed)
    except RemoteError as error:
        raise UserError(
            f"{case.label} could not be profiled on {build.commit[:8]}:\n{error}"
        ) from None
    return seconds
