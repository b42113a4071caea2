"""Reads a folder of results. It writes nothing, and says what it had to leave out."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..cases import Point, points_of
from . import notes, records
from .notes import FAILED, SKIPPED

# A measurement; "skipped"; "failed: " and a message; or None where nothing was measured.
Outcome: TypeAlias = float | str | None


class Row(NamedTuple):
    """One benchmark of one result. `highs` has the upper quartile of each case's samples."""

    version: str
    points: tuple[Point, ...]
    outcomes: list[Outcome]
    highs: list[float | None]


@dataclass
class Result:
    """One commit, in one environment on one machine."""

    path: Path
    commit: str
    environment: str
    machine: dict[str, str]
    conditions: dict[str, str]
    rows: dict[str, Row]
    tools: dict[str, str]


@dataclass
class Store:
    benchmarks: dict[str, Any] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def kind_of(outcome: Outcome) -> str:
    if isinstance(outcome, str):
        return outcome.partition(":")[0]
    return "unmeasured" if outcome is None else "measured"


def load(folder: Path) -> Store:
    store = Store()
    for path in sorted(folder.glob("*/*.json")):
        if path.name != "machine.json":
            try:
                store.results.append(_load_result(path, store.problems))
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                store.problems.append(f"{path} is cut off or damaged, and is left out ({error}).")
    if not store.results:
        store.problems.append(f"There are no results in {folder}. Run `make bench` or `asv run`.")
        return store
    try:
        listed = json.loads((folder / "benchmarks.json").read_text())
        store.benchmarks = {name: x for name, x in listed.items() if name != "version"}
    except (AttributeError, OSError, ValueError):
        store.problems.append(
            f"{folder / 'benchmarks.json'} is missing or damaged, so nothing can be plotted. "
            "`asv run --bench just-discover` writes it again."
        )
    return store


def _load_result(path: Path, problems: list[str]) -> Result:
    stored, notes_path = json.loads(path.read_bytes()), notes.path_of(path)
    if stored["version"] != 2:
        raise ValueError(f"it has asv's format {stored['version']}")
    runs = records.read(notes_path, problems) if notes_path.exists() else []
    rows = {}
    for name, cells in stored["results"].items():
        row = dict(zip(stored["result_columns"], cells, strict=False))
        points = points_of(row["params"])
        values = row["result"] or [None] * len(points)
        said = [run["benchmarks"][name] for run in runs if name in run["benchmarks"]]
        outcomes = [
            value if value is not None and value == value else _explain(value, point, said)
            for point, value in zip(points, values, strict=True)
        ]
        rows[name] = Row(
            row.get("version", ""), points, outcomes, row.get("stats_q_75") or [None] * len(points)
        )
    machine = {"machine": stored["params"]["machine"], **stored["params"]}
    conditions, tools = stored.get("env_vars", {}), runs[-1]["tools"] if runs else {}
    return Result(path, stored["commit_hash"], stored["env_name"], machine, conditions, rows, tools)


def _explain(value: float | None, point: Point, said: list[dict[str, Any]]) -> Outcome:
    kind = FAILED if value is None else SKIPPED
    if not said:
        return SKIPPED if kind == SKIPPED else f"{FAILED}: no message was stored"
    if said[-1]["no_gpu"] and "gpu" in point:
        return SKIPPED
    for run in reversed(said):
        if run["cases"] and (reason := run["cases"].get(", ".join(point), "")).startswith(kind):
            return str(reason)
    return None
