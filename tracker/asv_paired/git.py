"""Questions to the repository in the working directory."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Commit(NamedTuple):
    hash: str
    parent: str  # the first
    date: str
    subject: str
    place: int  # No commit comes before its parents.
    on_branch: bool


def git(*arguments: str, check: bool = False, **variables: str) -> str:
    """Return what git prints. If it fails, return nothing, or with `check` raise."""
    process = subprocess.run(
        ["git", *arguments],
        check=check,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | variables,
    )
    return process.stdout.strip() if process.returncode == 0 else ""


def commit_of(name: str) -> str:
    return git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")


def find_commit(name: str) -> str:
    """A CI clone may have a branch only as origin's, or not yet have fetched it."""
    if commit := commit_of(name) or commit_of(f"origin/{name}"):
        return commit
    name = name.removeprefix("origin/")
    if not git("check-ref-format", "--normalize", f"refs/heads/{name}"):
        return ""
    depth = ["--depth=1"] * is_shallow()
    branch = f"refs/heads/{name}:refs/remotes/origin/{name}"
    git("fetch", "--quiet", *depth, "origin", branch, GIT_TERMINAL_PROMPT="0")
    return commit_of(f"origin/{name}")


def is_shallow() -> bool:
    return git("rev-parse", "--is-shallow-repository") == "true"


def snapshot() -> str:
    """The working tree as a commit on no branch. The same files give the same commit."""
    identity = {"NAME": "kernelops", "EMAIL": "kernelops@invalid", "DATE": "2000-01-01T00:00Z"}
    fixed = {f"GIT_{x}_{y}": z for x in ("AUTHOR", "COMMITTER") for y, z in identity.items()}
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(git, check=True, GIT_INDEX_FILE=f"{folder}/index", **fixed)
        run("read-tree", "HEAD")
        run("add", "--all")
        tree = run("write-tree")
        return run("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Working tree", tree)


def merged_tip(base: str, head: str) -> str:
    """The branch that `head` merges into `base`; or `head`, if it is no such merge.

    The merge that GitHub makes of a pull request is in nobody's clone.
    """
    return (commit_of(f"{head}^") == base and commit_of(f"{head}^2")) or head


def export(repository: str, commit: str, folder: Path) -> None:
    """Replace the folder with a commit's files."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "-C", repository, "archive", commit])
    subprocess.run(["tar", "-xmf", "-", "-C", folder], input=archive, check=True)


def has_uncommitted_changes() -> bool:
    """Whether the library in the working tree differs from the commit's."""
    return bool(git("status", "--porcelain", "--", "kernelops", "setup.py", "setup.cfg"))


def existing_branches(configured: list[str]) -> list[str]:
    """The configured branches as far as this clone has them, and the one that is checked out."""
    found = [next(filter(commit_of, (branch, f"origin/{branch}")), "") for branch in configured]
    branches = [branch for branch in found if branch]
    current = git("symbolic-ref", "--quiet", "--short", "HEAD")
    if not current:
        head = commit_of("HEAD")
        known = any(head in git("rev-list", "--first-parent", branch) for branch in branches)
        current = "" if known else "HEAD"
    return branches + [current] * bool(current and current not in branches)


def all_commits(branches: Sequence[str] = ()) -> dict[str, Commit]:
    """Oldest first. The branch is HEAD's history, continued by one of `branches` if it can be."""
    head = commit_of("HEAD")
    histories = (git("rev-list", "--first-parent", x, "--").split() for x in (*branches, "HEAD"))
    branch = set(next((history for history in histories if head in history), []))
    log = git("log", "--all", "HEAD", "--date-order", "--reverse", "--format=%H%x00%P%x00%cI%x00%s")
    commits = {}
    for place, line in enumerate(filter(None, log.split("\n"))):
        commit, parents, date, subject = line.split("\0")
        first = parents.partition(" ")[0]
        commits[commit] = Commit(commit, first, date, subject, place, commit in branch)
    return commits


def web_address() -> str:
    """Where a commit's hash can be appended, if the remote is on a site that we know."""
    pattern = r"(github\.com|gitlab\.com|codeberg\.org)[:/]([\w./-]+?)(\.git)?/?$"
    match = re.search(pattern, git("remote", "get-url", "origin"))
    return f"https://{match[1]}/{match[2]}/commit/" if match else ""
