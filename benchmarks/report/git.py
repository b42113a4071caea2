"""Questions to the repository in the working directory."""

import subprocess


def git(*arguments: str) -> str:
    """Return what git prints, or nothing if it fails."""
    process = subprocess.run(["git", *arguments], capture_output=True, text=True)
    return process.stdout.strip() if process.returncode == 0 else ""


def commit_of(name: str) -> str:
    return git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")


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
