"""Writes all stored results as one table, with a row for each commit, machine and case."""

import argparse
import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import git
from ..cases import points_of
from ..report.units import RATE_UNITS, rate
from ..store.results import Store, kind_of, load

COLUMNS = ["commit", "date", "subject", "machine", "isa", "blas", "cores", "mode", "benchmark"]
COLUMNS += ["version", "case", "outcome", "message", "value", "unit", "upper_quartile"]
COLUMNS += ["throughput", "throughput_unit"]


def table(store: Store) -> tuple[list[str], Iterator[dict[str, Any]]]:
    """The columns, with one for each axis of any benchmark, and the rows."""
    axes = dict.fromkeys(axis for x in store.benchmarks.values() for axis in x["param_names"])
    return [*COLUMNS, *axes], _rows(store)


def _rows(store: Store) -> Iterator[dict[str, Any]]:
    commits = git.all_commits()
    for result in store.results:
        commit = commits.get(result.commit)
        shared = {
            "commit": result.commit,
            **({"date": commit.date, "subject": commit.subject} if commit else {}),
            "machine": result.machine["machine"],
            **{x: result.conditions.get(f"BENCH_{x.upper()}") for x in ("isa", "blas", "mode")},
            "cores": result.conditions.get("BENCH_THREADS"),
        }
        for name, row in result.rows.items():
            benchmark = store.benchmarks.get(name, {})
            is_current = benchmark.get("version") == row.version
            points = points_of(benchmark["params"]) if is_current else ()
            works = dict(zip(points, benchmark.get("work", []), strict=False))
            for point, outcome, high in zip(row.points, row.outcomes, row.highs, strict=True):
                cells = {"benchmark": name, "version": row.version, "case": ", ".join(point)}
                cells["outcome"] = kind_of(outcome)
                figures: dict[str, Any] = {}
                if isinstance(outcome, str):
                    figures["message"] = outcome.partition(": ")[2]
                elif outcome is not None:
                    unit = "bytes" if ".peakmem_" in name else "seconds"
                    figures = {"value": outcome, "unit": unit, "upper_quartile": high}
                    if work := works.get(point):
                        figures["throughput"] = rate(work, outcome)
                        figures["throughput_unit"] = RATE_UNITS[work["unit"]]
                names = benchmark["param_names"] if points and len(point) == len(points[0]) else ()
                yield shared | cells | figures | dict(zip(names, point, strict=False))


def as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report.export", description=__doc__)
    parser.add_argument("file", type=Path, help="its name ends in .csv or .json")
    parser.add_argument("--results", type=Path, default=Path(".asv/results"))
    args = parser.parse_args()
    if args.file.suffix not in (".csv", ".json"):
        parser.error(f"the name {args.file} must end in .csv or .json")
    if args.file.resolve().is_relative_to(args.results.resolve()):
        parser.error(f"{args.file} lies among the stored results")
    store = load(args.results)
    print(*store.problems, sep="\n", end="\n" * bool(store.problems), file=sys.stderr)
    if not store.results:
        sys.exit(1)
    columns, rows = table(store)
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


if __name__ == "__main__":
    main()
