"""Writes all stored results as one table, with a row for each commit, machine and case."""

import argparse
import csv
import dataclasses
import json
import math
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..cases import cases_of, sign_of, with_values
from ..errors import UserError
from ..history.series import Track, arrange
from ..project import Project
from ..settings import Settings
from ..stats.verdicts import HALF_WIDTH
from ..store.results import Result, Store, kind_of, read

# The project's own columns go between FIRST_COLUMNS and COLUMNS.
FIRST_COLUMNS = ["commit", "date", "subject", "machine"]
COLUMNS = ["mode", "benchmark", "version", "case", "outcome", "message", "value", "unit"]
COLUMNS += ["upper_quartile", "throughput", "throughput_unit"]
# These columns come after the axes, so that scripts can still find the axes by position.
LAST_COLUMNS = ["label", "environment", "level", "level_low", "level_high", "samples"]
LAST_COLUMNS += ["higher_is_better"]
# Units for benchmarks that have left the suite, by the prefix of the function's name.
UNITS = {"time": "seconds", "mem": "bytes", "peakmem": "bytes"}
NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def table(project: Project, store: Store) -> tuple[list[str], Iterator[dict[str, Any]]]:
    """The columns, with one for each axis of any benchmark, and the rows."""
    first = [*FIRST_COLUMNS, *project.settings.export_columns, *COLUMNS]
    axes = {
        axis: f"param_{axis}" if axis in first + LAST_COLUMNS else axis
        for benchmark in store.benchmarks.values()
        for axis in benchmark["param_names"]
    }
    return [*first, *dict.fromkeys(axes.values()), *LAST_COLUMNS], _rows(project, store, axes)


def _rows(project: Project, store: Store, axes: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    commits = project.commits()
    cases = {(case.name, case.point): case for case in cases_of(store.benchmarks.values())}
    throughputs = {x: project.settings.throughput_of(y) for x, y in store.benchmarks.items()}
    found = arrange(dataclasses.replace(store, problems=[]), commits)
    places = {x.path: place for series in found for place, x in enumerate(series.results)}
    tracks = {(series.key, x.case.identity): x for series in found for x in series.tracks}
    for result in store.results:
        shared, samples = _result_cells(result, project.settings), _samples(result)
        if commit := commits.get(result.commit):
            shared |= {"date": commit.date, "subject": commit.subject}
        for name, row in result.rows.items():
            benchmark = store.benchmarks.get(name, {})
            is_current = row.version in (benchmark.get("version"), None)
            unit = benchmark.get("unit") or _usual_unit(name, project.settings)
            own_samples = samples.get(name) or [None] * len(row.points)
            columns = zip(row.points, row.outcomes, row.highs, own_samples, strict=False)
            for point, outcome, high, values in columns:
                case, outcome = cases.get((name, point)), row.outdated.get(point, outcome)
                is_alike = is_current and point not in row.outdated
                cells: dict[str, Any] = {"benchmark": name, "version": row.version}
                cells |= {"case": ", ".join(point), "outcome": kind_of(outcome)}
                cells["label"] = case.label if case else with_values(name, point)
                if isinstance(outcome, str):
                    cells["message"] = outcome.partition(": ")[2]
                elif outcome is not None:
                    cells |= {"value": outcome, "unit": unit, "upper_quartile": high}
                    cells["samples"] = values
                    cells["higher_is_better"] = sign_of(benchmark) < 0 if benchmark else None
                    if case and is_alike and result.path in places:
                        cells |= _level_cells(
                            tracks[result.series, case.identity], places[result.path]
                        )
                    if case and is_alike and outcome and (throughput := throughputs[name]):
                        cells["throughput"] = throughput.amounts[case.index] / outcome
                        cells["throughput_unit"] = throughput.unit
                names = benchmark["param_names"] if benchmark and is_current else ()
                if len(names) == len(point):
                    cells |= dict(zip((axes[x] for x in names), point, strict=True))
                yield shared | cells


def _result_cells(result: Result, settings: Settings) -> dict[str, Any]:
    cells = {
        column: result.conditions.get(name) for column, name in settings.export_columns.items()
    }
    cells |= {"commit": result.commit, "machine": result.machine["machine"]}
    return cells | {"mode": result.mode, "environment": result.environment}


def _samples(result: Result) -> dict[str, Any]:
    stored = read(result.path)
    rows = stored["results"].items()
    return {x: dict(zip(stored["result_columns"], y, strict=False)).get("samples") for x, y in rows}


def _level_cells(track: Track, place: int) -> dict[str, float]:
    if not track.fitted.levels[place]:
        return {}
    level, reach = track.value(place), math.exp(HALF_WIDTH * (track.fitted.errors[place] or 0))
    return {"level": level, "level_low": level / reach, "level_high": level * reach}


def _usual_unit(name: str, settings: Settings) -> str | None:
    if unit := settings.attributes({"name": name}).get("unit"):
        return str(unit)
    last = name.rpartition(".")[2].lower()
    return next((unit for start, unit in UNITS.items() if last.startswith(start)), None)


def as_text(cell: Any) -> Any:
    """Format a CSV cell. Escape text that a spreadsheet would run as a formula."""
    if isinstance(cell, list):
        return json.dumps(cell)
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula and not NEGATIVE_NUMBER.fullmatch(cell) else cell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=_absolute, help="its name ends in .csv or .json")
    parser.add_argument("--results", type=_absolute, help="results_dir by default")


def _absolute(path: str) -> Path:
    """Resolve a path while parsing, before --config changes the working directory."""
    return Path(path).absolute()


def run(project: Project, args: Any) -> None:
    results = args.results or project.results
    if args.file.suffix not in (".csv", ".json"):
        raise UserError(f"The name {args.file} must end in .csv or .json.")
    if args.file.resolve().is_relative_to(results.resolve()):
        raise UserError(f"{args.file} lies among the stored results.")
    store = project.load(results)
    if not store.results:
        raise UserError("\n".join(store.problems))
    for problem in store.problems:
        print(problem, file=sys.stderr)
    columns, rows = table(project, store)
    args.file.parent.mkdir(parents=True, exist_ok=True)
    with args.file.open("w", newline="", encoding="utf-8") as file:
        if args.file.suffix == ".json":
            lines = (json.dumps(dict.fromkeys(columns) | row) for row in rows)
            file.writelines(f"{',' if place else '['}\n{line}" for place, line in enumerate(lines))
            file.write("\n]\n" if file.tell() else "[]\n")
        else:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows({key: as_text(cell) for key, cell in row.items()} for row in rows)
    print(f"Wrote {args.file}")
