"""What asv does not store of a run: why a case has no time, and the tools that were used.

asv writes NaN both for a skip and for a case that was not selected, and keeps no error message.
"""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from .. import failures
from ..cases import Benchmark, Point, points_of
from ..surroundings import Surroundings
from . import records

SKIPPED, FAILED = "skipped", "failed"
# One line of the notes: what one run has added to a result.
Run: TypeAlias = dict[str, Any]


def path_of(result_file: Path) -> Path:
    return result_file.parent / "notes" / f"{result_file.stem}.jsonl"


def read(result_file: Path, problems: list[str]) -> list[list[Run]]:
    """The runs as they are stored, oldest first. Each damaged line ends a list, and starts one."""
    path, parts = path_of(result_file), [list[Run]()]
    for line in records.read(path, problems, keeps_gaps=True) if path.exists() else []:
        if _is_run(line):
            parts[-1].append(line)
        else:
            parts.append([])
    return parts


def _is_run(line: Any) -> bool:
    def has(fields: Any, *keys: str) -> bool:
        return isinstance(fields, dict) and all(isinstance(fields.get(x), dict) for x in keys)

    return has(line, "tools", "benchmarks") and all(
        has(x, "cases") for x in line["benchmarks"].values()
    )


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


def reason_of(run: Run, name: str, label: str, shows_text: bool) -> str:
    """What one run says of a case."""
    kind, _, message = run["benchmarks"][name]["cases"].get(label, "").partition(": ")
    if kind != FAILED:
        return str(kind)
    return f"{FAILED}: {message if shows_text else failures.without_text(message)}"


def surroundings_of(runs: Sequence[Run], name: str, point: Point) -> Surroundings:
    """Those of the last run that has measured a case."""
    label = ", ".join(point)
    for run in reversed(runs):
        if name in run["benchmarks"] and label in run["benchmarks"][name]["selected"]:
            return Surroundings(*(run[field] for field in Surroundings._fields))
    return Surroundings()
