"""Reads a project's declared dependencies, as a map from package names to version specifiers."""

import contextlib
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from importlib import metadata
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from . import asv_compat

# The paths of the files that `in_file` reads, and of those that only pin an environment.
READABLE = re.compile(r"(.*/)?pyproject\.toml|.*(requirements|constraints).*\.(txt|in)")
LOCKS = re.compile(r"(.*/)?(environment[^/]*\.ya?ml|(uv|poetry|pdm|pixi|Pipfile)\.lock|pylock.*)")


def bare(line: str) -> str:
    """A line of a requirements file, without its comment, its options and its continuation."""
    return re.split(r"\s(#|--|\\)", line)[0].strip()


def in_file(place: str, text: str, with_build_system: bool) -> dict[str, str]:
    if not place.endswith(".toml"):
        return _by_name(map(bare, text.splitlines()))
    try:
        tables = tomllib.loads(text)
    except ValueError:
        return {}
    project = tables.get("project", {})
    lists = [project.get("dependencies", []), *project.get("optional-dependencies", {}).values()]
    if with_build_system:
        lists.append(tables.get("build-system", {}).get("requires", []))
    return _by_name(line for lines in lists for line in lines)


def in_metadata(folder: str, project: str) -> dict[str, str]:
    """The requirements of the project as installed in `folder`, whichever file declared them."""
    found = metadata.distributions(name=project, path=[folder])
    return _by_name(line for package in found for line in package.requires or ())


def in_matrix(conf: Any) -> dict[str, str]:
    """The matrix's requirements. A key may have a version range; pins are compared, not parsed."""
    found: dict[str, str] = defaultdict(str)
    with contextlib.suppress(asv_compat.AsvError, TypeError, ValueError):
        for key, pins in asv_compat.matrix_requirements(conf).items():
            for name, wanted in _by_name([key]).items():
                found[name] += wanted + ("" if pins in ("", [], [""]) else repr(pins))
    return dict(found)


def _by_name(lines: Iterable[str]) -> dict[str, str]:
    found = defaultdict(set)
    for line in lines:
        # A list also has comments, options and paths.
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(line.strip())
            wanted = requirement.url or str(requirement.specifier)
            found[canonicalize_name(requirement.name)].add(wanted)
    return {name: " ".join(sorted(wanted)) for name, wanted in found.items()}
