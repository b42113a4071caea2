"""Fails unless HEAD has a result for every default CPU case, and the dashboard has its plots."""

import sys
from pathlib import Path

from asv_paired.cases import with_values
from asv_paired.config import configured_path
from asv_paired.git import Repository
from asv_paired.site.throughput import throughput_name
from asv_paired.store.coverage import wanted_cases
from asv_paired.store.results import PAIRED, kind_of, load

from .rates import throughput
from .settings import SETTINGS


def find_gaps(results: Path, html: Path, commit: str) -> list[str]:
    store, gaps = load(results, SETTINGS), []
    runs = [x for x in store.results if x.commit == commit and x.mode != PAIRED]
    if not runs or not store.benchmarks:
        return [f"no case ran on {commit[:8]}"]
    rows = max(runs, key=lambda x: x.path.stat().st_mtime).rows
    on_cpu = [case for case in wanted_cases(store, []) if case.device == "cpu"]
    for case in on_cpu:
        row = rows.get(case.name)
        outcomes = dict(zip(row.points, row.outcomes, strict=True)) if row else {}
        if (kind := kind_of(outcomes.get(case.point))) != "measured":
            gaps.append(f"{with_values(case.name, case.point)}: {kind}")
    for name, benchmark in {case.name: case.benchmark for case in on_cpu}.items():
        for plot in [name, throughput_name(benchmark)] if throughput(benchmark) else [name]:
            if not (html / "graphs" / "summary" / f"{plot}.json").exists():
                gaps.append(f"{plot} has no plot")
    return gaps


if __name__ == "__main__":
    head = Repository(Path()).commit_of("HEAD")
    found = find_gaps(configured_path("results_dir"), configured_path("html_dir"), head)
    print("\n".join(found) or "Every default case has a result and a plot.")
    sys.exit(bool(found))
