"""Converts what earlier releases have stored into today's shapes, as it is read.

No file is changed, and no other module knows an earlier shape.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import asv_compat, failures
from ..cases import Point
from ..labels import without_addresses
from .notes import FAILED, SKIPPED, Run

ASV_FORMAT = 2
# What today's release writes about one benchmark.
NOTE_KEYS = {"cases", "selected", "work"}
RUN_DEFAULTS: Run = {"filtered": False, "packages": {}, "build": "", "processor": "", "date": ""}


def result(stored: dict[str, Any]) -> dict[str, Any]:
    """One of asv's own files."""
    return asv_compat.upgrade_result(stored) if stored["version"] < ASV_FORMAT else stored


@functools.cache
def link_point(point: Point) -> Point:
    """Links of format 1 may have an object's address in a label."""
    return tuple(map(without_addresses, point))


def runs(
    lines: Iterable[Run],
    grids: Mapping[str, Sequence[Point]],
    was_absent: Callable[[Mapping[str, Any], Point], bool],
) -> list[Run]:
    """The lines of one result's notes. `grids` has the cases of each benchmark in that result."""
    upgraded: list[Run] = []
    for line in lines:
        run = RUN_DEFAULTS | line
        run["benchmarks"] = {}
        for name, stored in line["benchmarks"].items():
            note = _note(stored, grids.get(name, ()), "failure_text" in line, was_absent)
            earlier = next((x for x in reversed(upgraded) if name in x["benchmarks"]), run)
            if "selected" in stored or earlier["tools"] == run["tools"]:
                run["benchmarks"][name] = note
            else:  # Either of the two runs may have measured a case.
                tools = _either(run["tools"], earlier["tools"])
                upgraded.append(run | {"tools": tools, "benchmarks": {name: note}})
        upgraded.append(run)
    return upgraded


def _note(
    stored: dict[str, Any],
    points: Sequence[Point],
    has_typed_failures: bool,
    was_absent: Callable[[Mapping[str, Any], Point], bool],
) -> dict[str, Any]:
    cases = stored["cases"]
    if not has_typed_failures:
        cases = {without_addresses(label): _without_text(x) for label, x in cases.items()}
    if stored.keys() - NOTE_KEYS:
        cases = cases | {", ".join(x): SKIPPED for x in points if was_absent(stored, x)}
    selected = stored["selected"] if "selected" in stored else list(map(", ".join, points))
    return stored | {"cases": cases, "selected": selected}


def _without_text(reason: str) -> str:
    """It has the last line of a failure's output, which nobody has asked to have published."""
    kind, _, line = reason.partition(": ")
    return f"{FAILED}: {failures.kind_of_last_line(line)}" if kind == FAILED else kind


def _either(*candidates: Mapping[str, str]) -> dict[str, str]:
    """Each tool as "a or b"."""
    versions: dict[str, dict[str, None]] = {}
    for tool, text in (item for tools in candidates for item in tools.items()):
        versions.setdefault(tool, {}).update(dict.fromkeys(text.split(" or ")))
    return {tool: " or ".join(found) for tool, found in versions.items()}
