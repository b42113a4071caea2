"""What asv does not store of a run: why a case has no time, and the tools that were used.

asv writes NaN both for a skip and for a case that was not selected, and keeps no error message.
"""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import failures
from ..cases import Benchmark, Point, points_of
from ..labels import without_addresses
from ..surroundings import Surroundings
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
    benchmark: Benchmark,
    values: Sequence[float | None],
    selected: Container[int] | None,
    messages: Mapping[int, str],
) -> dict[str, Any]:
    """`cases` has "skipped", or "failed: " and the message, by a case's labels."""
    labels = [", ".join(point) for point in points_of(benchmark["params"])]
    chosen = [x for x in range(len(labels)) if selected is None or x in selected]
    cases = {labels[x]: SKIPPED for x in benchmark.get("absent", ())}
    cases |= {labels[x]: SKIPPED for x in chosen if values[x] != values[x]}
    cases |= {labels[x]: f"{FAILED}: {messages[x]}" for x in chosen if x in messages}
    note: dict[str, Any] = {"cases": cases, "selected": [labels[x] for x in chosen]}
    if len(digests := benchmark.get("work_digests", ())) == len(labels):
        note["work"] = [digests[x] for x in chosen]
    return note


def reason_of(run: Mapping[str, Any], name: str, label: str, shows_text: bool) -> str:
    """What one run says of a case. Text that was stored unasked is never given out."""
    cases = run["benchmarks"][name]["cases"]
    if label not in cases and "failure_text" not in run:
        cases = {without_addresses(x): y for x, y in cases.items() if " at 0x" in x}
    kind, _, message = cases.get(label, "").partition(": ")
    if kind != FAILED:
        return str(kind)
    if "failure_text" not in run:
        return f"{FAILED}: {failures.kind_of_last_line(message)}"
    return f"{FAILED}: {message if shows_text else failures.without_text(message)}"


def surroundings_of(runs: Sequence[Mapping[str, Any]], name: str, point: Point) -> Surroundings:
    """Those of the last run that may have measured a case. Older notes have only the tools."""
    label = ", ".join(point)
    for run in reversed(runs):
        if name in run["benchmarks"] and label in run["benchmarks"][name].get("selected", [label]):
            return Surroundings(**{x: run[x] for x in Surroundings._fields if x in run})
    return Surroundings()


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
