"""Where benchmarks.json comes from. Each run replaces it, also a run of a private branch's suite.

So each entry names its origin, and earlier listings are kept for the site to fall back on.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from . import asv_compat
from .cases import Case
from .folders import own_folder
from .git import Repository
from .project import Project
from .store.results import DAMAGE

ORIGIN = "listed_from"


class Listing(NamedTuple):
    """A copy of benchmarks.json and its origin, which is empty if asv alone has written it."""

    path: Path
    tree: str = ""  # git's hash of each of the suite's folders, with spaces between
    checkout: str = ""  # the commit that the suite's repository had checked out
    commit: str = ""  # the commit of the build, from which an axis may take its values


def origin_of(project: Project, commit: str) -> list[str]:
    """A listing's origin. Call this at import: the user may change branches during a run."""
    folders = suite_folders(project)
    trees = " ".join(filter(None, (folder.folder_tree() for folder in folders)))
    return [trees, folders[0].commit_of("HEAD"), project.repo.commit_of(commit)]


def save(project: Project, cases: Iterable[Case], origin: list[str]) -> None:
    """Write benchmarks.json for the whole suite, and keep a copy of the listing it replaces."""
    for old in _read(project.results / "benchmarks.json"):
        # Keep pushed and unpushed listings apart, so that no private one displaces a public one.
        kind = "pushed" if old.commit in project.pushed else "unpushed"
        _kept().mkdir(exist_ok=True)
        name = hashlib.sha256(old.tree.encode()).hexdigest()
        shutil.copy(old.path, _kept() / f"{kind}-{name}.json")
    benchmarks = {case.name: case.benchmark for case in cases}.values()
    asv_compat.save_benchmarks(project.conf, [{**x, ORIGIN: origin} for x in benchmarks])


def newest_first(project: Project) -> list[Listing]:
    kept = sorted(_kept().glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [x for path in [project.results / "benchmarks.json", *kept] for x in _read(path)]


def suite_folders(project: Project) -> list[Repository]:
    """The suite's folders, each of which may be in another repository than the project."""
    folders = (path.parent if path.is_file() else path for path in project.layout.paths)
    return list(map(Repository, dict.fromkeys(folders)))


def _kept() -> Path:
    """The folder of earlier listings. It lies outside the results, which projects often share."""
    return own_folder() / "listings"


def _read(path: Path) -> list[Listing]:
    """A list with the listing at `path`, or an empty one if the file is missing or damaged."""
    try:
        entries = [x for name, x in json.loads(path.read_bytes()).items() if name != "version"]
        return [Listing(path, *entry.get(ORIGIN, ())) for entry in entries[:1]]
    except (OSError, *DAMAGE):
        return []
