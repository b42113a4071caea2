"""What asv does not store of a run: why a case has no time, and the tools that were used.

asv writes NaN both for a skip and for a case that was not selected, and keeps no error message.
"""

import itertools
import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..cases import Point, points_of
from . import records

SKIPPED, FAILED = "skipped", "failed"


def path_of(result_file: Path) -> Path:
    return result_file.parent / "notes" / f"{result_file.stem}.jsonl"


def read(result_file: Path, problems: list[str]) -> list[dict[str, Any]]:
    """A line for each run that added to the result, oldest first."""
    path = path_of(result_file)
    lines = records.read(path, problems) if path.exists() else []
    return [x for x in lines if isinstance(x, dict) and {"tools", "benchmarks"} <= x.keys()]


def of_benchmark(
    benchmark: Mapping[str, Any],
    values: Sequence[float | None],
    selected: Container[int] | None,
    stderr: str,
) -> dict[str, Any]:
    """`cases` has "skipped", or "failed: " and the message, by the labels in `selected`."""
    _, *sections = re.split(r"^For parameters: (.*)$", stderr, flags=re.MULTILINE)
    outputs = dict(zip(sections[::2], sections[1::2], strict=True))
    cases, chosen = {}, []
    labels = itertools.product(*benchmark["params"])
    for index, (point, label) in enumerate(
        zip(points_of(benchmark["params"]), labels, strict=True)
    ):
        if selected is not None and index not in selected:
            continue
        chosen.append(", ".join(point))
        if values[index] is None:
            cases[", ".join(point)] = f"{FAILED}: {_message(outputs.get(', '.join(label), stderr))}"
        elif values[index] != values[index]:
            cases[", ".join(point)] = SKIPPED
    return {"cases": cases, "selected": chosen, "no_gpu": bool(benchmark.get("absent"))}


def tools_of(runs: Sequence[Mapping[str, Any]], name: str, point: Point) -> dict[str, str]:
    """Those of the last run of a case. A note without `selected` leaves that open: "a or b"."""
    candidates = []
    for run in reversed(runs):
        if (note := run["benchmarks"].get(name)) is None:
            continue
        if "selected" not in note:
            candidates.append(run["tools"])
        elif ", ".join(point) in note["selected"]:
            candidates.append(run["tools"])
            break
    tools = dict.fromkeys(tool for candidate in candidates for tool in candidate)
    return {x: " or ".join(dict.fromkeys(y[x] for y in candidates if x in y)) for x in tools}


def _message(output: str) -> str:
    """The last line of a traceback, or of whatever asv has said."""
    lines = [line for line in output.strip().splitlines() if "(exit status 1)" not in line]
    last = next(filter(str.strip, reversed(lines)), "the commit did not build or install")
    return re.sub(r"^(RuntimeError: (?=\w+: )|[\w.]+\.(?=\w+: ))", "", last.strip())[:500]
