"""Finds changes of dependencies or configuration that a comparison has not measured."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from .. import requirements
from ..configurations import Configurations
from ..difference import Difference


def unmeasured(configurations: Configurations, differences: Sequence[Difference]) -> list[str]:
    """A sentence for each unmeasured change. `differences` has one entry per environment."""
    if not differences:
        return []
    found = _packages(configurations, differences)
    for name in map(canonicalize_name, sorted({x for y in differences for x in y.replaced})):
        found.setdefault(name, f"{name}. One commit installs a version that the other accepts")
    followed = {key for difference in differences for key in difference.followed}
    keys = [x for x in configurations.differing if x not in followed]
    changes = [
        *found.values(),
        *(
            f'"{x}" in {configurations.name}. No two sides that were compared differ in it'
            for x in keys
        ),
        *_files(configurations, differences),
    ]
    return [f"Not measured: the change of {change}." for change in changes]


def _packages(configurations: Configurations, differences: Sequence[Difference]) -> dict[str, str]:
    """Packages whose requirement has changed, although both sides have the same version."""
    found: dict[str, str] = {}
    for source, (old, new) in _declarations(configurations, differences):
        for name in sorted({*old, *new}):
            versions = [(x.packages[0].get(name), x.packages[1].get(name)) for x in differences]
            installed = " or ".join(sorted({x for x, _ in versions if x}))
            # An unpinned requirement changes nothing if the package is installed anyway.
            absent = "" if installed else None
            is_changed = old.get(name, absent) != new.get(name, absent)
            if is_changed and all(before == after for before, after in versions):
                state = (
                    f"Both sides have {name} {installed}" if installed else "Neither side has it"
                )
                found.setdefault(name, f"{name} in {source}. {state}")
    return found


def _declarations(
    configurations: Configurations, differences: Sequence[Difference]
) -> Iterator[tuple[str, Sequence[Mapping[str, str]]]]:
    """Yield each source of requirements, with those of the base and those of the head."""
    yield configurations.name, list(map(requirements.in_matrix, configurations.sides))
    # An isolated build installs its own requirements, and so follows them.
    is_isolated = "isolation" not in str(configurations.sides[1].build_command)
    for place in filter(requirements.READABLE.fullmatch, configurations.changed_files):
        texts = [configurations.project.repo.text_at(x, place) for x in configurations.commits]
        yield place, [requirements.in_file(place, text, not is_isolated) for text in texts]
    for difference in differences:
        yield "the project's metadata", difference.required


def _files(configurations: Configurations, differences: Sequence[Difference]) -> Iterator[str]:
    commands = str([(x.build_command, x.install_command) for x in configurations.sides])
    folder = configurations.project.place_in_repository(Path())
    has_same_packages = all(x.packages[0] == x.packages[1] for x in differences)
    for place in configurations.changed_files:
        path = PurePosixPath(place)
        if requirements.LOCKS.fullmatch(place) and has_same_packages:
            yield f"{place}. Both sides have the same packages"
        elif path.name == configurations.name and not configurations.places:
            yield f"{place}. Both sides use today's, which lies outside the repository"
        elif folder and f"{{conf_dir}}/{os.path.relpath(place, folder)}" in commands:
            yield f"{place}. The commands take it from {{conf_dir}}, so both sides use today's"
