"""Measures how often the gate and the history are right, on this suite and this machine."""

import argparse
from typing import Any

from .. import asv_compat
from ..calibration import commits, gate, history
from ..calibration.bench import Bench
from ..errors import UserError
from ..project import Project
from ..selection import select_to_run
from ..store.results import PAIRED
from .options import add_testbed_arguments
from .testbed import open_testbed

TRIALS = {
    "identical": gate.identical,
    "busy": gate.busy,
    "slowed": gate.slowed,
    "first-call": gate.first_call,
    "late": gate.late,
    "long-calls": gate.long_calls,
    "coverage": gate.coverage,
    "drift": gate.drift,
    "gain": gate.gain,
    "gross": gate.gross,
    "commits": commits.commits,
    "history": history.history,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("filter", nargs="?", default="", help="as asv's --bench")
    parser.add_argument("--commit", default="HEAD")
    parser.add_argument("--trials", default="", help=f"of {', '.join(TRIALS)}; all by default")
    parser.add_argument(
        "--identical", type=int, default=1000, help="the identical cases to judge, at least"
    )
    parser.add_argument("--slowed", type=int, default=100, help="the slowed ones, in each trial")
    add_testbed_arguments(parser)


def run(project: Project, args: Any) -> int:
    names = args.trials.replace(",", " ").split() or list(TRIALS)
    if unknown := [name for name in names if name not in TRIALS]:
        raise UserError(f"--trials: there is no {unknown[0]!r}. Choose from {', '.join(TRIALS)}.")
    commit, findings = project.resolve(args.commit), []
    with open_testbed(project, args, PAIRED) as testbed, testbed.open_suite() as suite:
        patterns = [args.filter] if args.filter else []
        cases = select_to_run(suite.cases(suite.build(commit)), patterns)
        bench = Bench(suite, commit, cases, args.identical, args.slowed)
        for name in names:
            needs_faults = name not in ("identical", "busy", "commits")
            if (args.slowed if needs_faults else args.identical) <= 0:
                continue
            if needs_faults and not bench.timed:
                asv_compat.warn(f"{name} is left out: it needs a time_ benchmark that runs.")
                continue
            for finding in TRIALS[name](bench):
                findings.append((name, finding))
                asv_compat.info(finding.line(name))
    asv_compat.flush()
    print("", *(finding.line(name) for name, finding in findings), sep="\n")
    return int(not all(finding.is_met for _, finding in findings))
