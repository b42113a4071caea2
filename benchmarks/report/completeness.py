"""Fails unless HEAD has a result for every default CPU case, and the dashboard has its plots."""

import json
import sys
from pathlib import Path

from . import git
from .grid import points_of
from .rates import is_measured


def find_gaps(results: Path, html: Path, commit: str) -> list[str]:
    benchmarks = json.loads((results / "benchmarks.json").read_text())
    del benchmarks["version"]
    files = sorted(results.glob(f"*/{commit[:8]}-*.json"), key=lambda file: file.stat().st_mtime)
    if not files or not benchmarks:
        return [f"no case ran on {commit[:8]}"]
    stored, gaps = json.loads(files[-1].read_text())["results"], []
    for name, benchmark in benchmarks.items():
        points = points_of(benchmark["params"])
        values = (stored.get(name) or [None])[0] or [None] * len(points)
        for point, value in zip(points, values, strict=True):
            if (
                "cpu" in point
                and not {*benchmark["on_request"]} & {*point}
                and not is_measured(value)
            ):
                gaps.append(
                    f"{name}({', '.join(point)}) {'was skipped' if value else 'has no result'}"
                )
        for plot in {name, name.replace("track_time", "track_throughput")}:
            if not (html / "graphs" / "summary" / f"{plot}.json").exists():
                gaps.append(f"{plot} has no plot")
    return gaps


if __name__ == "__main__":
    found = find_gaps(Path(".asv/results"), Path(".asv/html"), git.commit_of("HEAD"))
    print("\n".join(found) or "Every default case has a result and a plot.")
    sys.exit(bool(found))
