"""Prints the values of a plain run of one commit in one environment, and stores them."""

import functools
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from .. import asv_compat, failures
from ..cases import Case
from ..machine import processor
from ..measure.plain_run import PlainRun
from ..measure.suite import Suite
from ..report.run_table import timing_table
from ..store.progress import Progress
from ..surroundings import Surroundings, build_digest, installed_packages
from .result_file import ResultFile
from .testbed import Testbed


class PlainValues:
    """Without a commit, as in an existing environment, nothing is stored."""

    def __init__(
        self, testbed: Testbed, suite: Suite, commit: str, plain: PlainRun, kept: Progress | None
    ) -> None:
        self._testbed, self.suite, self.plain, self._progress = testbed, suite, plain, kept
        args = testbed.args
        self.commit: str = args.set_commit_hash or (commit if suite.env.is_managed else "")
        self.build_seconds, self.is_stored, self.has_failed = 0.0, False, False
        self._is_wanted = bool(self.commit) and not args.dry_run
        self._started = datetime.now(UTC)
        if kept:
            plain.recall = self._recall
        if args.append_samples and self._is_wanted:
            self._keep_stored_numbers()

    def add(self, name: str) -> None:
        """Record and print a benchmark's values, once it has had its last round."""
        args, cases = self._testbed.args, self.plain.benchmarks[name]
        self._add(name)
        benchmark, results = cases[0].benchmark, self._file.results
        key, table = (name, benchmark["params"]), None
        if throughput := self._testbed.project.settings.throughput_of(benchmark):
            samples = {case.index: self.plain.tallies[case].samples for case in cases}
            table = timing_table(cases, throughput, results.get_result_value(*key), samples)
        asv_compat.show_result(results, benchmark, table)
        for case in cases:
            tally = self.plain.tallies[case]
            if tally.printed and args.show_stderr:
                asv_compat.info(f"{case.label} has printed:\n{tally.printed}")
            if tally.failure:
                asv_compat.warn(f"{case.label} failed: {tally.failure}")

    def store_unbuilt(self) -> None:
        for tally in self.plain.tallies.values():
            tally.add({"value": None, "failure": failures.NOT_BUILT})
        for name in self.plain.benchmarks:
            self._add(name)
        self.store()

    def store(self) -> None:
        results, args = self._file.results, self._testbed.args
        if self.build_seconds >= 1:  # Otherwise the commit was installed already.
            results.set_build_duration(self.build_seconds)
        for key, seconds in self.suite.cache_seconds.items():
            results.set_setup_cache_duration(key, seconds)
        if self._is_wanted:
            results.save(self._testbed.project.conf.results_dir)
            self.is_stored = True
        if args.durations:
            own = {
                x: y for x, y in results.duration.items() if x in self.plain.benchmarks or "<" in x
            }
            asv_compat.show_durations(own, args.durations)
        del self._file  # A run of many commits would otherwise hold all their results.

    @functools.cached_property
    def _file(self) -> ResultFile:
        env = self.suite.env
        return ResultFile(self._testbed, env, self.commit, self._is_wanted, self._surroundings)

    def _add(self, name: str) -> None:
        tallies = {case: self.plain.tallies[case] for case in self.plain.benchmarks[name]}
        self.has_failed |= any(tally.failure for tally in tallies.values())
        seconds = sum(sum(tally.seconds) for tally in tallies.values())
        self._file.add(tallies, started_at=self._started, duration=seconds)

    def _surroundings(self) -> Surroundings:
        """Read the surroundings for each commit: installing one can replace dependencies."""
        conf, env = self._testbed.project.conf, self.suite.env
        build = build_digest(conf, self._testbed.toolchain) if env.is_managed else ""
        try:
            packages = installed_packages(env, conf.project)
        except asv_compat.ProcessError:  # A commit can install something that breaks Python.
            packages = {}
        return Surroundings(packages, build, processor=processor())

    def _keep_stored_numbers(self) -> None:
        """Reuse the stored number of calls per sample, so that appended samples match."""
        results = self._file.results
        for case, tally in self.plain.tallies.items():
            if results.benchmark_version.get(case.name) == case.benchmark["version"]:
                stats = results.get_result_stats(case.name, case.benchmark["params"])[case.index]
                tally.number = (stats or {}).get("number")

    def _recall(self, case: Case, measure: Callable[[], Any]) -> Any:
        assert self._progress
        key = [self.commit, self.suite.env.name, case.name, case.values]
        return self._progress.recall(key, measure, _worth_keeping)


def _worth_keeping(taken: dict[str, Any]) -> Any:
    return None if taken["value"] is None else taken | {"printed": "", "message": ""}
