"""Stores the values of a comparison as `asv run` would, in the paired series of both commits."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .. import asv_compat, listings
from ..cases import Case
from ..measure.imports import Build
from ..measure.suite import Suite
from ..stats.trials import Trial
from ..store.writing import results_class
from .testbed import Testbed


def store_values(
    testbed: Testbed,
    suite: Suite,
    every_case: Sequence[Case],
    trials: Sequence[Trial[Case]],
    builds: Sequence[Build],
    origin: list[str],
) -> None:
    """Store both builds' values, except for a build whose configuration is not today's."""
    args, settings = testbed.args, testbed.project.settings
    grids: dict[str, list[Trial[Case] | None]] = defaultdict(list)
    by_case = {trial.subject: trial for trial in trials}
    for case in every_case:
        grids[case.name].append(by_case.get(case))
    benchmarks = {case.name: case.benchmark for case in every_case}
    listed = listings.with_origin(testbed.project, benchmarks.values(), origin)
    asv_compat.save_benchmarks(testbed.project.conf, listed)
    options = {"record_samples": args.record_samples, "append_samples": args.append_samples}
    for side, build in enumerate(builds):
        if suite.environment_of(build) is not suite.env:
            continue
        kind = results_class(
            settings, testbed.tools, bool(args.bench), partial(_errors, grids, side)
        )
        results = asv_compat.open_results(kind, suite.env, testbed.machine, build.commit, True)
        for name, grid in grids.items():
            if any(grid):
                result, selected = _row(grid, side)
                results.add_result(benchmarks[name], result, selected_idx=selected, **options)
        results.save(testbed.project.conf.results_dir)


def _errors(
    grids: Mapping[str, Sequence[Trial[Case] | None]], side: int, benchmark: Any
) -> dict[int, str]:
    trials = enumerate(grids[benchmark["name"]])
    return {index: trial.errors[side] for index, trial in trials if trial and trial.errors[side]}


def _row(grid: Sequence[Trial[Case] | None], side: int) -> tuple[Any, list[int]]:
    """One benchmark's result on one side, in asv's form, and the indices of its selected cases."""
    samples = [trial.samples(side) if trial else [] for trial in grid]
    values: list[float | None] = [statistics.median(x or [math.nan]) for x in samples]
    for index, trial in enumerate(grid):
        if trial and trial.errors[side]:
            values[index] = None
    result = asv_compat.BenchmarkResult(
        result=values,
        samples=[x or None for x in samples],
        number=[1 if x else None for x in samples],
        errcode=int(None in values),
        stderr="",
        profile=None,
    )
    return result, [index for index, trial in enumerate(grid) if trial]
