"""Measures how often the gate is right, on this suite and this machine."""

import argparse
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import asv_compat
from ..cases import Case, is_timeraw
from ..errors import UserError
from ..measure.build_pair import BuildPair
from ..measure.comparison import compare
from ..measure.imports import Build
from ..measure.suite import Suite
from ..project import Project
from ..selection import select_to_run
from ..stats.verdicts import FASTER, SLOWER, UNDECIDED
from ..store.results import PAIRED
from .continuous import default_rules
from .options import add_testbed_arguments
from .testbed import open_testbed

SLOWDOWN = 0.2
MAX_FLAGGED, MIN_CAUGHT = 0.001, 0.95


class Finding(NamedTuple):
    figure: str
    target: str
    is_met: bool

    def line(self, trial: str) -> str:
        verdict = "met" if self.is_met else "MISSED"
        return f"{verdict:6}  {trial}: {self.figure} (target: {self.target})"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("filter", nargs="?", default="", help="as asv's --bench")
    parser.add_argument("--commit", default="HEAD")
    parser.add_argument(
        "--identical", type=int, default=1000, help="the identical cases to judge, at least"
    )
    parser.add_argument("--slowed", type=int, default=100, help="the slowed ones, at least")
    add_testbed_arguments(parser)


def run(project: Project, args: Any) -> int:
    commit, findings = project.resolve(args.commit), {}
    with open_testbed(project, args, PAIRED) as testbed, testbed.open_suite() as suite:
        # Installed twice, so that the two differ in their pages and paths, as two commits do.
        builds = [suite.build(commit, copy) for copy in range(2)]
        cases = select_to_run(suite.cases(builds[1]), [args.filter] if args.filter else [])
        timed = [x for x in cases if x.benchmark["type"] == "time" and not is_timeraw(x.name)]
        if args.identical > 0:
            findings["identical"] = _identical(suite, builds, cases, args.identical)
        if args.slowed > 0 and timed:
            findings["slowed"] = _slowed(suite, builds, timed, args.slowed)
        elif args.slowed > 0:
            asv_compat.warn("No slowdown is planted: that needs a time_ benchmark.")
    asv_compat.flush()
    for trial, finding in findings.items():
        print(finding.line(trial))
    return int(not all(finding.is_met for finding in findings.values()))


def _identical(suite: Suite, builds: Sequence[Build], cases: list[Case], count: int) -> Finding:
    pairs = _repeat(suite, builds, cases, count, (None, None))
    verdicts = Counter(x.verdict for pair in pairs for x in pair.trials if x.estimate)
    flagged = verdicts[SLOWER] + verdicts[FASTER]
    groups = sum(x.verdict in (SLOWER, FASTER) for pair in pairs for x in pair.groups)
    figure = (
        f"{flagged} of {verdicts.total()} cases and {groups} groups flagged, "
        f"{verdicts[UNDECIDED] / verdicts.total():.1%} undecided"
    )
    return Finding(figure, "at most 1 in 1,000", flagged + groups <= MAX_FLAGGED * verdicts.total())


def _slowed(suite: Suite, builds: Sequence[Build], cases: list[Case], count: int) -> Finding:
    pairs = _repeat(suite, builds, cases, count, (0, SLOWDOWN))
    trials = [trial for pair in pairs for trial in pair.trials if trial.estimate]
    caught = sum(trial.verdict == SLOWER for trial in trials)
    ratio = statistics.median(x.estimate.ratio for x in trials if x.estimate)
    figure = (
        f"{caught} of {len(trials)} cases caught, {SLOWDOWN:.0%} slower "
        f"and measured as {ratio:.2f} at the median"
    )
    return Finding(figure, f"{MIN_CAUGHT:.0%}", caught >= MIN_CAUGHT * len(trials))


def _repeat(
    suite: Suite, builds: Sequence[Build], cases: list[Case], count: int, slowdowns: Any
) -> list[BuildPair]:
    """Run the gate, by its own rules, until it has judged that many cases."""
    pairs, judged = [], 0
    while judged < count:
        pairs.append(pair := BuildPair(suite, builds, cases))
        pair.slowdowns = slowdowns
        ran = [trial for trial in compare(pair, default_rules(len(cases))) if trial.estimate]
        if not ran:
            errors = (error for trial in pair.trials for error in trial.errors if error)
            raise UserError(f"No case ran. {next(errors, 'None matches, or all are skipped.')}")
        judged += len(ran)
        verdicts = ", ".join(f"{y} {x}" for x, y in Counter(x.verdict for x in pair.trials).items())
        asv_compat.info(f"{judged} of {count}: {verdicts}")
        expected = SLOWER if slowdowns[1] else None
        for trial in ran:
            verdict = trial.verdict if trial.verdict in (SLOWER, FASTER) else None
            if trial.estimate and verdict != expected:
                asv_compat.info(
                    f"  {trial.subject.label}: {trial.verdict}, {trial.estimate.ratio:.2f}"
                )
    return pairs
