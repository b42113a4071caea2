"""Measures earlier commits, spread over the branch, until the time is up. It resumes by itself."""

import argparse
import contextlib
import itertools
import re
import subprocess
import sys
import time
from collections.abc import Container, Iterator
from typing import Any

from .. import asv_compat
from ..errors import UserError
from ..plugin import CRASH, ERROR
from ..project import Project
from ..store.coverage import finished_commits
from ..store.results import load
from .options import add_testbed_arguments
from .testbed import machine_of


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


@contextlib.contextmanager
def _keeping_listing(project: Project, is_newest: bool) -> Iterator[None]:
    """A run lists the cases as its own build has them, and the pages need the newest ones."""
    path = project.results / "benchmarks.json"
    listing = path.read_bytes() if path.exists() and not is_newest else None
    try:
        yield
    finally:
        if listing:
            path.write_bytes(listing)


def run(project: Project, args: Any) -> int:
    if not (branch := project.repo.first_parents("HEAD")[::-1]):
        raise UserError(f"{project.repo.path} has no commit.")
    branch, machine = share_of(branch, args.share), machine_of(project, args.machine)["machine"]
    options = [f"--environment={specifier}" for specifier in args.env_spec]
    given = {"bench": args.filter, "machine": args.machine, "config": args.config}
    options += [f"--{name}={value}" for name, value in given.items() if value]
    done = finished_commits(load(project.results), machine, args.filter)
    deadline, longest, status = time.monotonic() + 60 * args.minutes, 0.0, 0
    while commit := next_commit(branch, done):
        if (start := time.monotonic()) + longest >= deadline:
            break
        with _keeping_listing(project, is_newest=commit == branch[-1]):
            command = [sys.executable, "-m", "asv", "run", f"{commit}^!", *options]
            code = subprocess.run(command).returncode
            finished = finished_commits(load(project.results), machine, args.filter)
        status = max(status, code if code >= 0 else CRASH)
        if commit not in finished:
            asv_compat.error(f"asv stored nothing for {commit[:8]}: see its message above.")
            return status or ERROR
        done = finished if commit == branch[-1] else done | {commit}
        longest = max(longest, time.monotonic() - start)
    left = sum(commit not in done for commit in branch)
    more = " Run it again for more." if left else ""
    print(f"{len(branch) - left} of {len(branch)} commits are measured.{more}")
    return status
