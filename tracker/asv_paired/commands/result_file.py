"""A commit's result in one environment, as the gate and `asv run` both fill it in."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from .. import asv_compat
from ..cases import Case
from ..measure.plain_run import Tally
from ..store.writing import results_class
from ..surroundings import Surroundings
from .testbed import Testbed


class ResultFile:
    """With `is_kept`, it starts from what is stored. `results` is asv's own object."""

    def __init__(
        self,
        testbed: Testbed,
        env: asv_compat.Environment,
        commit: str,
        is_kept: bool = True,
        surroundings: Callable[[], Surroundings] = Surroundings,
    ) -> None:
        self._args, self._failures = testbed.args, dict[int, str]()
        settings, is_filtered = testbed.project.settings, bool(testbed.args.bench)
        kind = results_class(
            settings, testbed.tools, is_filtered, lambda _: self._failures, surroundings
        )
        self.results: Any = asv_compat.open_results(kind, env, testbed.machine, commit, is_kept)

    def add(self, tallies: Mapping[Case, Tally], **timing: Any) -> None:
        """Record some cases of one benchmark. Its other cases keep their stored values."""
        benchmark, given = next(iter(tallies)).benchmark, {x.index: y for x, y in tallies.items()}
        grid = [given.get(x) or Tally() for x in range(math.prod(map(len, benchmark["params"])))]
        self._failures = {index: tally.failure for index, tally in given.items() if tally.failure}
        result = asv_compat.BenchmarkResult(
            result=[tally.value for tally in grid],
            samples=[tally.samples if tally.number else None for tally in grid],
            number=[tally.number if tally.samples else None for tally in grid],
            errcode=int(bool(self._failures)),
            stderr="",
            profile=asv_compat.combined_profile([tally.profile for tally in grid]),
        )
        self.results.add_result(
            benchmark,
            result,
            selected_idx=list(given),
            record_samples=self._args.record_samples,
            append_samples=self._args.append_samples,
            **timing,
        )
