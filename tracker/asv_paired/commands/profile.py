"""Profiles one case on two builds with py-spy, native frames included, and prints both."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

from benchmarks import plugin

from .. import asv_compat
from ..asv_compat import UserError
from ..folders import REPORTS
from ..measure import guard, repeat
from ..measure.builds import BuildError, Builds, open_builds, resolve
from ..report.run_table import align
from ..report.units import format_time
from ..stats.trials import Trial, trials_of

ROWS = 15


def own_shares(stacks: str) -> Counter[str]:
    """Each innermost function's share of the timed calls, from py-spy's collapsed stacks."""
    samples: Counter[str] = Counter()
    for line in stacks.splitlines():
        stack, _, count = line.rpartition(" ")
        # The runtime's cases do their work on threads of their own.
        counts = f";{repeat.profiled_calls.__name__} " in stack or "_bootstrap (threading" in stack
        if counts and ";PyThread_acquire_lock_timed " not in stack:  # and not one that waits
            samples[_short_name(stack.rpartition(";")[2])] += int(count)
    return Counter({name: count / samples.total() for name, count in samples.items()})


def _short_name(frame: str) -> str:
    """Without line numbers, addresses and template arguments, which differ between builds."""
    frame = re.sub(r":\d+\)$", ")", re.sub(r"0x[0-9a-f]+", "?", frame))
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>", "", frame)) != frame:
        frame = shorter
    frame = re.sub(r"kernelops::|\(anonymous namespace\)::|\.cpython-[\w-]+", "", frame)
    # A task is inlined into the pool's callback, whose name holds that of the kernel.
    kernel = re.match(r"parallel_for.*?(\w+::\w+)", frame)
    return f"{kernel[1]}, in its tasks" if kernel else frame


def record(builds: Builds, trial: Trial, commit: str, stacks: Path) -> tuple[float, Counter[str]]:
    spy = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if not spy:
        raise UserError("Profiling needs py-spy: pip install py-spy")
    build = builds.build(commit)
    result, native = build / "seconds.json", ["--native"] * (sys.platform == "linux")
    result.unlink(missing_ok=True)
    command = [spy, "record", *native, "--format", "raw", "--output", str(stacks), "--"]
    command += [builds.python, "-m", repeat.__name__, builds.suite, trial.benchmark["name"]]
    command += [str(trial.index), str(build), str(result)]
    with subprocess.Popen(
        command,
        env=builds.variables(),
        cwd=build,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as process:
        guard.watch(process.pid)
        output = process.communicate()[0]
    if not (result.exists() and stacks.exists()):
        raise UserError(f"{trial.label} could not be profiled on {commit[:8]}:\n{output}")
    return json.loads(result.read_text()), own_shares(stacks.read_text())


def profile(names: list[str], pattern: str) -> None:
    plugin.setup()
    conf, args = asv_compat.parse("continuous", *names)
    commits, folder = list(map(resolve, names)), REPORTS.absolute()
    with open_builds(conf, args) as builds:
        trials = trials_of(builds.discover([pattern], [builds.build(commits[1])]))
        if len(trials) != 1:
            examples = "".join(f"\n  {trial.pattern}" for trial in trials[:10])
            raise UserError(f"The filter must match one case, not {len(trials)}.{examples}")
        if (unit := trials[0].benchmark["unit"]) != "seconds":
            raise UserError(f"{trials[0].label} measures {unit}, and a profile shows time.")
        files = [folder / f"profile-{side}.txt" for side in ("before", "after")]
        found = [record(builds, trials[0], *x) for x in zip(commits, files, strict=True)]
    (_, before), (_, after) = found
    rows = [["own time in", *names], ["the whole call"]]
    rows[1] += [format_time(seconds) for seconds, _ in found]
    for name, _ in (before | after).most_common(ROWS):
        rows.append([name[:90], *(f"{x[name]:.0%}" if x[name] else "-" for x in (before, after))])
    asv_compat.flush()
    print(f"\n{trials[0].label}\n\n{align(rows, left=1)}\n\nCollapsed stacks, for a flame graph:")
    print(*files, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.profiling", description=__doc__)
    parser.add_argument("commits", nargs=2, help="before and after; WORKTREE is the working tree")
    parser.add_argument("filter", help="as asv's --bench, for one case")
    args = parser.parse_args()
    try:
        profile(args.commits, args.filter)
    except (UserError, BuildError) as error:
        asv_compat.flush()
        sys.exit(str(error))


if __name__ == "__main__":
    main()
