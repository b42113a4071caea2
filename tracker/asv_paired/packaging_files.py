"""What a project's packaging files say of it: its name, its Pythons and what its tests need."""

import configparser
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from .errors import UserError
from .requirements import bare

# The names of the groups of requirements that tests use, and of those that stand in for them.
TEST_GROUPS = re.compile(r"(dev-)?(bench|benchmark|benchmarking|codspeed|perf|test|testing)s?")
DEVELOPMENT_GROUPS = re.compile(r"dev|develop|development")
# Such groups also list tools that no test imports, and each would slow every installation down.
TOOLS = re.compile(
    r"asv.*|black|build|coverage|flake8.*|isort|mkdocs.*|mypy|nox|pre-commit|prek|pylint|pyright"
    r"|pytest-mypy.*|ruff|sphinx.*|tox(-.*)?|twine|ty|types-.*"
)


class Metadata(NamedTuple):
    name: str
    requires_python: str
    test_requirements: list[str]


def read_metadata(folder: Path) -> Metadata:
    if not any((folder / name).exists() for name in ("pyproject.toml", "setup.py")):
        raise UserError(
            f"{folder.absolute()} has no pyproject.toml and no setup.py, so pip cannot build it. "
            "Run this in the folder that has one."
        )
    setup = configparser.ConfigParser()
    try:
        tables = tomllib.loads(_text_of(folder / "pyproject.toml"))
        setup.read_string(_text_of(folder / "setup.cfg"), "setup.cfg")
        extras = dict(setup["options.extras_require"]) if "options.extras_require" in setup else {}
    except (tomllib.TOMLDecodeError, configparser.Error) as error:
        file = "setup.cfg" if isinstance(error, configparser.Error) else "pyproject.toml"
        raise UserError(f"{file} cannot be read: {error}") from None
    project, poetry = tables.get("project", {}), tables.get("tool", {}).get("poetry", {})
    in_script = re.search(r"""\bname\s*=\s*["']([\w.-]+)["']""", _text_of(folder / "setup.py"))
    name = project.get("name") or poetry.get("name") or setup.get("metadata", "name", fallback="")
    name = name or (in_script[1] if in_script else folder.absolute().name)

    groups: dict[str, list[Any]] = {}
    for found in (
        tables.get("dependency-groups", {}),
        project.get("optional-dependencies", {}),
        {x: y.splitlines() for x, y in extras.items()},
        # Poetry has its own notation for versions, so its packages go by their names alone.
        {x: list(y.get("dependencies", ())) for x, y in poetry.get("group", {}).items()},
        {"dev": list(poetry.get("dev-dependencies", ()))},
        _requirements_files(folder),
    ):
        for group, lines in found.items():
            groups.setdefault(canonicalize_name(group), []).extend(lines)
    wanted = [x for x in groups if TEST_GROUPS.fullmatch(x)]
    wanted = wanted or [x for x in groups if DEVELOPMENT_GROUPS.fullmatch(x)]
    needed = dict.fromkeys(_expanded(wanted, groups, name, set()))
    python = project.get("requires-python") or setup.get("options", "python_requires", fallback="")
    return Metadata(name, python, list(needed))


def _expanded(
    wanted: Sequence[str], groups: Mapping[str, list[Any]], project: str, seen: set[str]
) -> Iterator[str]:
    """Yield the groups' requirements, following included groups and the project's own extras."""
    for group in (x for x in map(canonicalize_name, wanted) if x not in seen):
        seen.add(group)
        for line in groups.get(group, ()):
            if isinstance(line, dict):
                yield from _expanded([line.get("include-group", "")], groups, project, seen)
                continue
            try:
                requirement = Requirement(bare(line))
            except InvalidRequirement:  # A list also has comments, options and paths.
                continue
            if (name := canonicalize_name(requirement.name)) == canonicalize_name(project):
                yield from _expanded(sorted(requirement.extras), groups, project, seen)
            elif not TOOLS.fullmatch(name):
                yield str(requirement).replace('"', "'")


def _requirements_files(folder: Path) -> dict[str, list[str]]:
    """Each requirements file's lines, by group: "test" for requirements-test.txt, for example."""
    files = [*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")]
    return {
        x.stem.replace("requirements", "").strip("-_."): _text_of(x).splitlines() for x in files
    }


def _text_of(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
