"""Fails unless HEAD has a result for every default CPU case, and the dashboard has its plots."""

import sys
from pathlib import Path

from asv_paired import git
from asv_paired.cases import points_of
from asv_paired.selection import is_asked_for
from asv_paired.store.results import kind_of, load


def find_gaps(results: Path, html: Path, commit: str) -> list[str]:
    store, gaps = load(results), []
    runs = [
        x
        for x in store.results
        if x.commit == commit and x.conditions.get("BENCH_MODE") != "paired"
    ]
    if not runs or not store.benchmarks:
        return [f"no case ran on {commit[:8]}"]
    rows = max(runs, key=lambda x: x.path.stat().st_mtime).rows
    for name, benchmark in store.benchmarks.items():
        row = rows.get(name)
        outcomes = dict(zip(row.points, row.outcomes, strict=True)) if row else {}
        for point in points_of(benchmark["params"]):
            is_default = "cpu" in point and is_asked_for(point, benchmark["on_request"], [])
            if is_default and (kind := kind_of(outcomes.get(point))) != "measured":
                gaps.append(f"{name}({', '.join(point)}): {kind}")
        for plot in {name, name.replace("track_time", "track_throughput")}:
            if not (html / "graphs" / "summary" / f"{plot}.json").exists():
                gaps.append(f"{plot} has no plot")
    return gaps


if __name__ == "__main__":
    found = find_gaps(Path(".asv/results"), Path(".asv/html"), git.commit_of("HEAD"))
    print("\n".join(found) or "Every default case has a result and a plot.")
    sys.exit(bool(found))
