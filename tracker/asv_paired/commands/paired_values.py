"""Stores the values of a comparison as `asv run` would, in the paired series of both commits."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .. import asv_compat
from ..cases import Case
from ..measure.suite import Suite
from ..stats.trials import Trial
from ..store.writing import results_class
from .testbed import Testbed


def store_values(
    testbed: Testbed,
    suite: Suite,
    every_case: Sequence[Case],
    trials: Sequence[Trial[Case]],
    commits: Sequence[str],
) -> None:
    args, settings = testbed.args, testbed.project.settings
    grids: dict[str, list[Trial[Case] | None]] = defaultdict(list)
    by_case = {trial.subject: trial for trial in trials}
    for case in every_case:
        grids[case.name].append(by_case.get(case))
    benchmarks = {case.name: case.benchmark for case in every_case}
    asv_compat.save_benchmarks(testbed.project.conf, benchmarks.values())
    kind = results_class(settings.estimator, testbed.tools, bool(args.bench))
    options = {"record_samples": args.record_samples, "append_samples": args.append_samples}
    for side, commit in enumerate(commits):
        rows = [(benchmarks[x], *_row(grid, side)) for x, grid in grids.items() if any(grid)]
        asv_compat.store(kind, suite.env, testbed.machine, commit, rows, **options)


def _row(grid: Sequence[Trial[Case] | None], side: int) -> tuple[Any, list[int]]:
    """One benchmark on one build, as `asv run` would have measured it, and its selected cases."""
    samples = [trial.samples(side) if trial else [] for trial in grid]
    values: list[float | None] = [statistics.median(x or [math.nan]) for x in samples]
    messages = []
    for index, trial in enumerate(grid):
        if trial and trial.errors[side]:
            values[index] = None
            messages.append(f"For parameters: {', '.join(trial.subject.values)}")
            messages.append(trial.errors[side])
    result = asv_compat.BenchmarkResult(
        result=values,
        samples=[x or None for x in samples],
        number=[1 if x else None for x in samples],
        errcode=int(bool(messages)),
        stderr="\n".join(messages),
        profile=None,
    )
    return result, [index for index, trial in enumerate(grid) if trial]
