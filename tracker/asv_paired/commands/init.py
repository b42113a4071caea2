"""Writes asv.conf.json for a project that has none, with the benchmarks that it finds."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from .. import config
from ..errors import UserError
from ..folders import REPORTS
from ..git import Repository
from ..packaging_files import Metadata, read_metadata
from ..programs import spelled
from ..suite_layout import ASV_BENCHMARK

# Finds each function that takes one of some fixtures.
TAKES = r"\bdef (\w+)\((?:[^)]*[\s,])?(?:{})\s*[,:)]"
MARK = re.compile(r"\bmark\.(codspeed_)?benchmark\b")
PYTEST_TEST = re.compile(r"(?m)^\s*(async )?def (test|bench)")
# The files that pytest collects from a folder by default.
TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
BENCHMARK_FOLDER = re.compile(r"bench|perf|asv")
NEWEST_MINOR = 20


def run() -> int:
    repo = Repository(Path())
    if existing := next(filter(os.path.lexists, config.NAMES), None):
        raise UserError(
            f"{existing} is there already, and stays as it is. `asv-paired check` reads it."
        )
    if not repo.commit_of("HEAD"):
        raise UserError(f"{Path.cwd()} is in no git repository that has a commit.")
    metadata, sources = read_metadata(Path()), _sources(repo)
    tests, folder = _pytest_paths(sources), _asv_folder(sources)
    branch, settings = _main_branch(repo), dict[str, Any]()
    if tests:
        settings = {"pytest": tests, "requirements": metadata.test_requirements}
    depth = repo.git("rev-parse", "--show-cdup").rstrip("/")
    given = {
        "version": 1,
        "project": metadata.name,
        "repo": depth or ".",
        "repo_subdir": repo.git("rev-parse", "--show-prefix").rstrip("/"),
        "branches": [branch],
        "environment_type": "virtualenv",
        "pythons": _pythons(metadata),
        # asv's own commands build twice, and can end with two wheels.
        "build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
        "benchmark_dir": folder,
        **{f"{name}_dir": f"{REPORTS}/{name}" for name in ("env", "results", "html")},
        "plugins": [config.PLUGIN],
        "asv_paired": settings,
    }
    text = json.dumps({key: value for key, value in given.items() if value}, indent=4) + "\n"
    Path(config.NAMES[0]).write_text(text, "utf-8")
    if not REPORTS.exists():
        REPORTS.mkdir()
        (REPORTS / ".gitignore").write_text("*\n")
    print(f"Wrote {config.NAMES[0]}:\n\n{text}")
    if not (tests or folder):
        print(
            "No benchmark was found. Write a test that takes the fixture `benchmark`, and add "
            '"asv_paired": {"pytest": ["its/folder"]}. Or write one for asv, in benchmarks/.'
        )
    print(_next_step(repo, branch))
    return 0


def _sources(repo: Repository) -> dict[Path, str]:
    listing = repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.py")
    files = [Path(name) for name in listing.split("\0") if os.path.isfile(name)]
    own = (x for x in files if "site-packages" not in x.parts)
    return {file: file.read_text("utf-8", "replace") for file in own}


def _pytest_paths(sources: Mapping[Path, str]) -> list[str]:
    """The paths for pytest: whole benchmark folders, and elsewhere each file with a benchmark."""
    fixtures = ["benchmark", "codspeed_benchmark"]
    shared = "\n".join(text for file, text in sources.items() if file.name == "conftest.py")
    fixtures += re.findall(TAKES.format("|".join(fixtures)), shared)  # These wrap `benchmark`.
    takes_one, by_folder = re.compile(TAKES.format("|".join(fixtures))), defaultdict(list)
    for file, text in sources.items():
        if (takes_one.search(text) or MARK.search(text)) and PYTEST_TEST.search(text):
            by_folder[file.parent].append(file)
    paths = set()
    for folder, files in by_folder.items():
        is_whole = bool(BENCHMARK_FOLDER.search(folder.name))
        paths |= {folder if is_whole and TEST_FILE.fullmatch(x.name) else x for x in files}
    # pytest collects a file with an unusual name only if the command line names it.
    named = (x for x in paths if x.is_file() or not paths.intersection(x.parents))
    return sorted(map(Path.as_posix, named))


def _asv_folder(sources: Mapping[Path, str]) -> str:
    """The outermost package that matches BENCHMARK_FOLDER and has an asv benchmark."""
    packages = (
        folder
        for file, text in sources.items()
        for folder in file.parents
        if BENCHMARK_FOLDER.search(folder.name)
        and folder / "__init__.py" in sources
        and ASV_BENCHMARK.search(text)
    )
    return min((x.as_posix() for x in packages), key=lambda x: (x.count("/"), x), default="")


def _main_branch(repo: Repository) -> str:
    default = repo.git("symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix(
        "origin/"
    )
    current = repo.git("symbolic-ref", "--short", "HEAD")
    names = filter(None, (default, "main", "master", current))
    return next(
        (x for x in names if repo.existing_branches([x])[:1] in ([x], [f"origin/{x}"])), "HEAD"
    )


def _pythons(metadata: Metadata) -> list[str]:
    """The value of "pythons". Empty if the project supports this Python, asv's default."""
    allowed = SpecifierSet(metadata.requires_python)
    if "{}.{}.{}".format(*sys.version_info) in allowed:
        return []
    versions = [f"3.{x}" for x in range(9, NEWEST_MINOR) if f"3.{x}.99" in allowed]
    for version in versions:
        if subprocess.getstatusoutput(f"python{version} -V")[0] == 0:
            return [version]
    print(f"The project needs Python {allowed}, and none is on the PATH. Install one first.\n")
    return versions[:1]


def _next_step(repo: Repository, branch: str) -> str:
    if repo.has_changes(["."], untracked=False):
        what, commits = "your uncommitted edits", "HEAD WORKTREE"
    elif repo.commit_of("HEAD") not in repo.ancestors(*repo.existing_branches([branch])[:1]):
        what, commits = "this branch", f"{shlex.quote(branch)} HEAD"
    elif repo.commit_of("HEAD~1"):
        what, commits = "the last commit", "HEAD~1 HEAD"
    else:
        what, commits = "an edit, once you have made one", "HEAD WORKTREE"
    return f"To judge {what}, run:\n\n    {spelled(f'asv continuous {commits}')}"
