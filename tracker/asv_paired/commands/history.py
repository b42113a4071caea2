"""Measures earlier commits, spread over the branch, until the time is up. It resumes by itself."""

import argparse
import itertools
import re
import subprocess
import sys
import time
from collections.abc import Container
from pathlib import Path

from .. import git
from ..cases import points_of
from ..machine import describe_machine
from ..selection import is_asked_for
from ..store.results import Store, load


def share_of(branch: list[str], share: str) -> list[str]:
    """Runner i of n, given "i/n", takes the commits whose hash leaves that remainder."""
    match = re.fullmatch(r"(\d+)/(\d+)", share)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"--share must read like 2/4, not {share!r}")
    return [commit for commit in branch if int(commit, 16) % int(match[2]) == int(match[1]) - 1]


def next_commit(branch: list[str], done: Container[str]) -> str | None:
    """The newest, the oldest, and then the middle of the widest gap. `branch` is oldest first."""
    for end in branch[-1:] + branch[:1]:
        if end not in done:
            return end
    places = [place for place, commit in enumerate(branch) if commit in done]
    width, start = max(((b - a, a) for a, b in itertools.pairwise(places)), default=(1, 0))
    return branch[start + width // 2] if width > 1 else None


def finished_commits(store: Store, machine: str, pattern: str) -> set[str]:
    """Those with an outcome, a failure included, for every default case that matches."""
    wanted = {
        name: {
            point
            for point, values in zip(
                points_of(x["params"]), itertools.product(*x["params"]), strict=True
            )
            if re.search(pattern, f"{name}({', '.join(values)})")
            and is_asked_for(point, x.get("on_request", ()), [pattern])
        }
        for name, x in store.benchmarks.items()
    }
    finished = set()
    for result in store.results:
        if result.machine["machine"] == machine and result.conditions.get("BENCH_MODE") == "full":
            known = {
                name: {x for x, outcome in zip(row.points, row.outcomes, strict=True) if outcome}
                for name, row in result.rows.items()
                if row.version == store.benchmarks.get(name, {}).get("version")
            }
            if any(wanted.values()) and all(
                x <= known.get(name, set()) for name, x in wanted.items()
            ):
                finished.add(result.commit)
    return finished


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.report.history", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="as asv's --bench")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--share", default="1/1", help="i/n: the commits of runner i of n")
    args = parser.parse_args()
    try:
        re.compile(args.filter)
    except re.error as error:
        parser.error(f"the filter {args.filter!r} is no regular expression: {error}")
    if not (branch := git.git("rev-list", "--first-parent", "--reverse", "HEAD").split()):
        parser.error("this is no git repository with a commit")
    try:
        branch = share_of(branch, args.share)
    except ValueError as error:
        parser.error(str(error))
    results, machine = Path(".asv/results"), describe_machine()["machine"]
    done = finished_commits(load(results), machine, args.filter)
    deadline, longest, status = time.monotonic() + 60 * args.minutes, 0.0, 0
    while (commit := next_commit(branch, done)) and (
        start := time.monotonic()
    ) + longest < deadline:
        selection = ["--bench", args.filter] if args.filter else []
        status |= subprocess.run(
            [sys.executable, "-m", "asv", "run", f"{commit}^!", *selection]
        ).returncode
        done = finished_commits(load(results), machine, args.filter)
        if commit not in done:
            sys.exit(f"asv stored nothing for {commit[:8]}: see its message above.")
        longest = max(longest, time.monotonic() - start)
    left = sum(commit not in done for commit in branch)
    print(
        f"{len(branch) - left} of {len(branch)} commits are measured."
        + " Run it again for more." * bool(left)
    )
    return status


if __name__ == "__main__":
    sys.exit(main())
