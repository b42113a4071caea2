"""The trial on real commits, in a scratch project: one changes the code, one a flag, one a pin.

Nothing is planted. The gate runs as a user would run it, and builds real environments.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import asv_compat
from ..errors import UserError
from ..git import Repository
from .bench import Finding

DEPENDENCY = "asv_paired_toy"
# No public index may have a local version, so no stranger's package can take this one's place.
LOCAL = "+toy"
# The work of a call is the product of three numbers, and each commit doubles one of them.
LIBRARY = f"""
from {DEPENDENCY} import REPEATS
from toy.flags import PASSES
SIZE = 1000
def work():
    for _ in range(SIZE * PASSES * REPEATS):
        abs(-1)
"""
BUILD = """
import sys, zipfile
with zipfile.ZipFile(f"{sys.argv[1]}/toy-1-py3-none-any.whl", "w") as wheel:
    wheel.write("toy/__init__.py")
    wheel.writestr("toy/flags.py", f"PASSES = {sys.argv[2].removeprefix('--passes=')}")
    wheel.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: toy\\nVersion: 1\\n")
    wheel.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
    wheel.writestr("toy-1.dist-info/RECORD", "")
"""
CONFIGURATION = {
    "version": 1,
    "project": "toy",
    "repo": ".",
    "environment_type": "virtualenv",
    "matrix": {"req": {DEPENDENCY: "1.0"}},
    "build_command": "python make.py {build_cache_dir} --passes=1",
    "plugins": [".asv_paired"],
}
FILES = {
    "asv.conf.json": json.dumps(CONFIGURATION),
    "make.py": BUILD,
    "toy/__init__.py": LIBRARY,
    "benchmarks/__init__.py": "",
    "benchmarks/calls.py": "import toy\ndef time_work(): toy.work()\n",
}
PINS = f"asv-paired-toy 1.0{LOCAL} to 2.0{LOCAL}"
# What a commit changes: the file, the old and the new text, the true ratio, and the surroundings.
COMMITS: dict[str, tuple[str, str, str, int, list[str]]] = {
    "a comment": ("toy/__init__.py", "def work", "# Harmless.\ndef work", 1, []),
    "the code": ("toy/__init__.py", "SIZE = 1000", "SIZE = 2000", 2, []),
    "a flag": ("asv.conf.json", "--passes=1", "--passes=2", 2, ["build_command"]),
    "a dependency": ("asv.conf.json", '"1.0"', '"2.0"', 2, [PINS]),
}
TOLERANCE = 1.1


def commits(_: object) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as scratch:
        repo, wheels = Repository(Path(scratch, "project")), Path(scratch)
        for repeats in (1, 2):
            write_wheel(wheels, DEPENDENCY, f"{repeats}.0{LOCAL}", f"REPEATS = {repeats}")
        for name, text in FILES.items():
            (repo.path / name).parent.mkdir(parents=True, exist_ok=True)
            (repo.path / name).write_text(text)
        repo.git("init", check=True)
        _commit(repo)
        for change, (name, old, new, ratio, surroundings) in COMMITS.items():
            asv_compat.info(f"Comparing a commit that changes {change}")
            (repo.path / name).write_text((repo.path / name).read_text().replace(old, new))
            _commit(repo)
            yield _finding(change, _gate(repo.path, wheels), ratio, surroundings)


def write_wheel(folder: Path, name: str, version: str, source: str) -> None:
    stem = f"{name}-{version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", source)
        fields = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", fields)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(
            f"{stem}.dist-info/RECORD",
            f"{name}.py,,\n{stem}.dist-info/METADATA,,\n{stem}.dist-info/WHEEL,,\n",
        )


def _commit(repo: Repository) -> None:
    who = ("-c", "user.name=asv-paired", "-c", "user.email=asv@invalid")
    repo.git("add", "--force", *FILES, check=True)
    repo.git(*who, "commit", "--no-gpg-sign", "--no-verify", "-m", "Change", check=True)


def _gate(project: Path, wheels: Path) -> Any:
    """Run `asv continuous` on the last commit, and return its JSON report."""
    links = f"{os.environ.get('PIP_FIND_LINKS', '')} {wheels.as_uri()}"
    report = project / ".asv/comparison.json"
    report.unlink(missing_ok=True)
    process = subprocess.run(
        [sys.executable, "-m", "asv", "continuous", "HEAD^", "HEAD"],
        cwd=project,
        env=os.environ | {"PIP_FIND_LINKS": links},
        capture_output=True,
        text=True,
    )
    if not report.exists() or (found := json.loads(report.read_text("utf-8")))["errors"]:
        raise UserError(f"The scratch project was not compared:\n{process.stdout}{process.stderr}")
    return found


def _finding(change: str, report: Any, truth: int, surroundings: list[str]) -> Finding:
    ratio = next((case["ratio"] for case in report["cases"]), None) or 1
    (difference,), status = report["differences"], int(truth > 1)
    is_named = (difference["code"], difference["surroundings"]) == (not surroundings, surroundings)
    cause = ", ".join(["the code"] * difference["code"] + difference["surroundings"]) or "nothing"
    return Finding(
        f"a change of {change} measures {ratio:.2f}, exits with {report['exit_code']}, "
        f"and is put down to {cause}",
        f"within {TOLERANCE - 1:.0%} of {truth}, exit code {status}, and the right cause",
        is_named and report["exit_code"] == status and 1 / TOLERANCE < ratio / truth < TOLERANCE,
    )
