"""Reads a folder of results. It writes nothing, and says what it had to leave out."""

import itertools
import json
import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from .. import asv_compat
from ..cases import Case, Point, cases_of, points_of
from ..settings import Settings
from . import notes, upgrades
from .notes import FAILED, SKIPPED, Run
from .upgrades import ASV_FORMAT as ASV_FORMAT
from .work import Work

# The variables that put results in a series of their own, and the modes, best first.
MODE, AFFINITY = "BENCH_MODE", "BENCH_AFFINITY"
FULL, PAIRED, QUICK = MODES = ("full", "paired", "quick")
# What a damaged file can raise, in being parsed and taken apart.
DAMAGE = (AttributeError, LookupError, TypeError, ValueError, asv_compat.AsvError)

# A measurement; "skipped"; "failed: " and a message; or None where nothing was measured.
Outcome: TypeAlias = float | str | None


class NewerFormat(ValueError):
    pass


class Row(NamedTuple):
    """One benchmark of one result. `highs` has the upper quartile of each case's samples."""

    version: str | None
    points: tuple[Point, ...]
    outcomes: list[Outcome]
    highs: list[float | None]
    # The outcomes of the cases whose work has been edited since. `outcomes` has None for those.
    outdated: Mapping[Point, Outcome] = {}

    def at(self, points: tuple[Point, ...]) -> "Row":
        """With these cases in this order, and None for those that it lacks."""
        if points == self.points:
            return self
        outcomes = dict(zip(self.points, self.outcomes, strict=True))
        highs = dict(zip(self.points, self.highs, strict=False))
        return Row(self.version, points, [*map(outcomes.get, points)], [*map(highs.get, points)])


@dataclass
class Result:
    """One commit, in one environment on one machine."""

    path: Path
    commit: str
    environment: str
    machine: dict[str, str]
    conditions: dict[str, str]
    rows: dict[str, Row]
    # The notes of the runs that added to it, after any damaged line: the run of that line may
    # have replaced the values of all earlier ones.
    runs: list[Run]
    has_lost_note: bool = False
    is_filtered: bool = False  # whether each run had a --bench pattern

    @property
    def mode(self) -> str:
        return self.conditions.get(MODE, FULL)

    @property
    def series(self) -> str:
        return f"{self.machine['machine']}/{self.environment}"

    @property
    def rank(self) -> tuple[int, bool]:
        """The lowest is what a reader expects to see."""
        return MODES.index(self.mode) if self.mode in MODES else 0, AFFINITY in self.conditions


@dataclass
class Store:
    benchmarks: dict[str, Any] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    work: Work | None = None

    def grids(self) -> dict[str, list[Case]]:
        """Today's cases, by the name of their benchmark."""
        cases = cases_of(self.benchmarks.values())
        return {x: list(y) for x, y in itertools.groupby(cases, lambda case: case.name)}


def kind_of(outcome: Outcome) -> str:
    if isinstance(outcome, str):
        return outcome.partition(":")[0]
    return "unmeasured" if outcome is None else "measured"


def has_run(outcome: Outcome) -> bool:
    return kind_of(outcome) in ("measured", FAILED)


def without_conditions(environment: str) -> str:
    """An environment's name as asv.conf.json alone would make it."""
    return re.sub(r"-BENCH_[^-]*", "", environment)


def load(folder: Path, settings: Settings | None = None, listing: Path | None = None) -> Store:
    settings, store = settings or Settings(), Store()
    listing_problems: list[str] = []
    store.benchmarks = _load_listing(
        listing or folder / "benchmarks.json", settings, listing_problems
    )
    store.work = Work(folder, store.benchmarks.values(), store.problems)
    for path in sorted(folder.glob("*/*.json")):
        if path.name != "machine.json":
            try:
                store.results.append(_load_result(path, settings, store))
            except NewerFormat as error:
                store.problems.append(f"{path} is left out: {error}. Upgrade asv-paired.")
            except DAMAGE as error:
                store.problems.append(
                    f"{path} is cut off or damaged, and is left out ({error}). On that machine, "
                    f"`asv run '{path.name.partition('-')[0]}^!'` measures it again."
                )
    if store.results:
        store.problems += listing_problems
    else:
        command = settings.command("run")
        store.problems.append(f"There are no results of asv in {folder}. Run `{command}`.")
    return store


def _load_listing(file: Path, settings: Settings, problems: list[str]) -> dict[str, Any]:
    defaults: dict[str, Any] = {"params": [], "param_names": [], "version": None, "unit": ""}
    try:
        listed = json.loads(file.read_bytes())
        found = {name: defaults | x for name, x in listed.items() if name != "version"}
    except (OSError, *DAMAGE):
        problems.append(
            f"{file} is missing or damaged, so nothing can be plotted. "
            "`asv run --bench just-discover` writes it again."
        )
        return {}
    described = {name: settings.describe(benchmark) for name, benchmark in found.items()}
    problems += settings.mistakes(described.values())
    return described


def is_damaged(path: Path) -> bool:
    try:
        _load_result(path, Settings(), Store())
    except NewerFormat:
        return False
    except DAMAGE:
        return True
    return False


def read(path: Path) -> dict[str, Any]:
    """In asv's present format."""
    stored = json.loads(path.read_bytes())
    if stored["version"] > ASV_FORMAT:
        raise NewerFormat(f"it has asv's format {stored['version']}, which is newer than ours")
    stored = upgrades.result(stored)
    if missing := {"date", "python", "requirements"} - stored.keys():
        raise KeyError(*missing)
    return dict(stored)


def _load_result(path: Path, settings: Settings, store: Store) -> Result:
    stored = read(path)
    columns = stored["result_columns"]
    table = {x: dict(zip(columns, y, strict=False)) for x, y in stored["results"].items()}
    grids = {name: points_of(row.get("params") or []) for name, row in table.items()}
    parts = [upgrades.runs(x, grids, settings.was_absent) for x in notes.read(path, store.problems)]
    runs = [run for part in parts for run in part]
    if len(parts) > 1 and all(run["filtered"] for run in parts[-1]):
        command = f"asv run '{stored['commit_hash'][:8]}^!'"
        store.problems.append(
            f"A line of {notes.path_of(path)} is cut off or damaged, so a run's tools are not "
            f"recorded. On that machine, `{command}` measures it again."
        )
    rows, has_notes = {}, notes.path_of(path).exists()
    for name, row in table.items():
        points = grids[name]
        values = row.get("result") or [None] * len(points)
        said = [run for run in runs if name in run["benchmarks"]]
        outcomes = [
            x if type(x) is float and math.isfinite(x) else _explain(x, name, y, said, settings)
            for y, x in zip(points, values, strict=True)
        ]
        if has_notes and not said:  # Its note is lost, and NaN may also mean "not selected".
            outcomes = [None if x == SKIPPED else x for x in outcomes]
        highs = row.get("stats_q_75") or [None] * len(points)
        rows[name] = Row(row.get("version"), points, outcomes, highs)
        own = (run["benchmarks"][name] for run in said)
        digests = (
            x for y in own if "work" in y for x in zip(y["selected"], y["work"], strict=True)
        )
        if store.work and (edited := store.work.edited(name, row.get("version", ""), digests)):
            rows[name] = _set_apart(rows[name], edited)
    return Result(
        path,
        stored["commit_hash"],
        stored["env_name"],
        machine={"machine": stored["params"]["machine"], **stored["params"]},
        conditions=stored.get("env_vars", {}),
        rows=rows,
        runs=parts[-1],
        has_lost_note=len(parts) > 1,
        is_filtered=bool(runs) and all(run["filtered"] for run in runs),
    )


def _set_apart(row: Row, edited: set[str]) -> Row:
    pairs = list(zip(row.points, row.outcomes, strict=True))
    outdated = {x: y for x, y in pairs if ", ".join(x) in edited and y is not None}
    return row._replace(
        outcomes=[None if x in outdated else y for x, y in pairs], outdated=outdated
    )


def _explain(value: Any, name: str, point: Point, said: list[Run], settings: Settings) -> Outcome:
    """What a value that is no finite float stands for. `said` has the notes of its runs."""
    if isinstance(value, int) and abs(value) <= sys.float_info.max:
        return float(value)
    if value is not None and value == value:
        return f"{FAILED}: the benchmark returned {value if type(value) is float else 'no float'}"
    kind = FAILED if value is None else SKIPPED
    if not said:
        return SKIPPED if kind == SKIPPED else f"{FAILED}: no message was stored"
    for run in reversed(said):
        reason = notes.reason_of(run, name, ", ".join(point), settings.failure_text)
        if reason.startswith(kind) or (reason == SKIPPED and run is said[-1]):
            return reason
    return None
