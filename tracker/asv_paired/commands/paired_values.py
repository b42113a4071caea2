"""Stores the values of a comparison as `asv run` would, in the paired series of both commits."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from ..cases import Case
from ..measure.imports import Build
from ..measure.plain_run import Tally
from ..measure.suite import Suite
from ..stats.trials import Trial
from .result_file import ResultFile
from .testbed import Testbed


def store_values(
    testbed: Testbed, suite: Suite, trials: Sequence[Trial[Case]], builds: Sequence[Build]
) -> None:
    """Store both builds' values, except for a build whose configuration is not today's."""
    benchmarks = defaultdict(list)
    for trial in trials:
        benchmarks[trial.subject.name].append(trial)
    for side, build in enumerate(builds):
        if suite.environment_of(build) is suite.env:
            file = ResultFile(testbed, suite.env, build.commit)
            for own in benchmarks.values():
                file.add({trial.subject: _tally(trial, side) for trial in own})
            file.results.save(testbed.project.conf.results_dir)


def _tally(trial: Trial[Case], side: int) -> Tally:
    samples, failure = trial.samples(side), trial.errors[side]
    value = None if failure else statistics.median(samples or [math.nan])
    return Tally(value, samples, number=1 if samples else None, failure=failure)
