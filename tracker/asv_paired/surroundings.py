"""What a time depends on besides the project's code: other packages, and how the code is built."""

import ast
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from .asv_compat import Environment

# The keys of asv.conf.json that decide what a commit's build gives.
BUILD_KEYS = ("build_command", "install_command", "repo_subdir")
# Names and versions are published, so anything that could be a URL or a path is refused.
PLAIN = re.compile(r"[\w.!+-]+")


class Surroundings(NamedTuple):
    """The surroundings of one run. An empty field was not recorded, and never counts as changed."""

    packages: Mapping[str, str] = {}  # versions, by name
    build: str = ""  # from `build_digest`
    tools: Mapping[str, str] = {}  # the versions that the project's hook `conditions` reports
    processor: str = ""
    date: str = ""  # the date of the run that recorded them


def installed_packages(env: Environment, project: str, ahead: Sequence[str] = ()) -> dict[str, str]:
    """Each package's version, except the project's. The folders `ahead` are searched first."""
    listing = env.run("-c", "import sys; print(ascii(sys.path))").splitlines()[-1]
    folders = [*ahead, *filter(None, ast.literal_eval(listing))]
    found: dict[str, str] = {}
    for name, version in (*_python_packages(folders, env.folder), *_conda_packages(env.folder)):
        if PLAIN.fullmatch(name) and canonicalize_name(name) != canonicalize_name(project):
            found.setdefault(
                canonicalize_name(name), version if PLAIN.fullmatch(version) else "unknown"
            )
    return dict(sorted(found.items()))


def build_digest(conf: Any, toolchain: str = "") -> str:
    """A digest of asv's build settings, and of a text that identifies the compilers and flags."""
    parts = [toolchain, *(getattr(conf, key, None) for key in BUILD_KEYS)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def differences(before: Surroundings, after: Surroundings) -> list[str]:
    """Describe each difference in words, such as "toydep 1.0 to 2.0"."""
    found = []
    if before.build and after.build and before.build != after.build:
        found.append("the build's configuration")
    if before.packages and after.packages:
        for name in sorted({*before.packages, *after.packages}):
            old, new = before.packages.get(name), after.packages.get(name)
            if old is None:
                found.append(f"{name} {new} added")
            elif new is None:
                found.append(f"{name} {old} removed")
            elif old != new:
                found.append(f"{name} {old} to {new}")
    old_tools, new_tools = ({**x.tools, "processor": x.processor} for x in (before, after))
    for name, old in old_tools.items():
        if old and (new := new_tools.get(name)) and old != new:
            found.append(f"{name} {old} to {new}")
    return list(dict.fromkeys(found))  # A hook may list a package among its tools.


def _python_packages(folders: list[str], home: Path) -> Iterator[tuple[str, str]]:
    """Yield names and versions, except of what asv has built in `home`, which is the project."""
    for package in metadata.distributions(path=folders):
        try:
            origin, fields = package.read_text("direct_url.json") or "", package.metadata
        except (OSError, ValueError):
            continue  # Damaged metadata must not cost a run its results.
        if f"/{home.name}/" not in origin and "Name" in fields and "Version" in fields:
            yield fields["Name"], fields["Version"]


def _conda_packages(home: Path) -> Iterator[tuple[str, str]]:
    """Yield conda's names and versions, which include native libraries such as a BLAS."""
    for record in sorted(home.glob("conda-meta/*-*-*.json")):
        name, version, _ = record.stem.rsplit("-", 2)
        yield name, version
