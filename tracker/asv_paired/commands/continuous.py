"""`asv continuous`: builds two commits, compares them, stores the times and reports."""

import argparse
import contextlib
import functools
import json
import math
import os
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from .. import asv_compat, git
from ..asv_compat import UserError
from ..cases import points_of
from ..folders import REPORTS
from ..measure.builds import WORKING_TREE, BuildError, Builds, open_builds, resolve
from ..measure.comparison import Comparison, Coordinator, Rules
from ..report.outcome import Outcome
from ..report.tables import as_markdown, as_text
from ..stats.trials import FAILED, Trial, trials_of
from ..store.progress import Progress
from .measuring import warn_of_uncommitted_changes

BUDGET_PER_CASE, MIN_BUDGET = 1.0, 25.0
# Unless --factor is given, which then holds for groups too.
GROUP_FACTOR = 1.05


def continuous(stock: Callable[..., Any], conf: Any, args: Any) -> int:
    """Whatever goes wrong ends in a report: asv's own exit code for an error means a regression."""
    start, names = time.monotonic(), (args.base or f"{args.branch}^", args.branch)
    outcome = Outcome(names, Comparison([], Rules(args.factor, 0)))
    with contextlib.ExitStack() as stack:
        try:
            outcome.commits = resolve(names[0]), resolve(names[1])
            _rules(args, cases=0)
            _compare(stack.enter_context(open_builds(conf, args)), args, outcome)
        except KeyboardInterrupt:
            outcome.interrupted = True
        except UserError as error:
            outcome.errors.append(str(error))
        except Exception:
            outcome.errors.append(traceback.format_exc())
        outcome.seconds = time.monotonic() - start
        report, folder = outcome.as_json(), REPORTS
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "comparison.json").write_text(json.dumps(report, indent=1, allow_nan=False))
        (folder / "comparison.md").write_text(as_markdown(report))
    asv_compat.flush()
    print(f"\n{as_text(report, not args.only_changed, args.sort == 'name')}")
    return int(report["exit_code"])


def _rules(args: Any, cases: int) -> Rules:
    if not 1 <= args.factor < math.inf:
        raise UserError(f"--factor must be at least 1, not {args.factor:g}.")
    budget = os.environ.get("BENCH_BUDGET", "").strip()
    if budget and not budget.isdecimal():
        raise UserError(f"BENCH_BUDGET must be a whole number of seconds, not {budget!r}.")
    rules = Rules(args.factor, float(budget or max(BUDGET_PER_CASE * cases, MIN_BUDGET)))
    rules.first_rounds = max(int((args.attribute or {}).get("rounds", rules.first_rounds)), 1)
    rules.use_statistics = args.use_stats
    rules.group_factor = None if _is_factor_given() else GROUP_FACTOR
    if args.quick:
        rules.first_rounds, rules.budget_seconds = 1, 0
    return rules


def _is_factor_given() -> bool:
    """asv has put its default in the arguments before a plugin is loaded."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--factor", "-f")
    return parser.parse_known_args()[0].factor is not None


def _warnings(names: tuple[str, str], commits: tuple[str, str]) -> Iterator[str]:
    base, head = names
    if commits[0] == commits[1]:
        yield (
            f"{base} and {head} are the same commit, so this measures only the machine's noise. "
            "Commit your change on a branch, or use `asv continuous HEAD~1 HEAD`."
        )
    elif (fork := git.git("merge-base", *commits)) and fork != commits[0]:
        yield (
            f"{base} has commits that {head} lacks, and their effect is counted too. "
            f"To judge {head} alone, merge {base} into it, or take {fork[:8]} as the base."
        )


def _compare(builds: Builds, args: Any, outcome: Outcome) -> None:
    outcome.machine, is_draft = args.machine, WORKING_TREE in outcome.names
    outcome.tip = git.merged_tip(*outcome.commits)
    if not is_draft:
        warn_of_uncommitted_changes()
    for warning in _warnings(outcome.names, outcome.commits):
        outcome.warnings.append(warning)
        asv_compat.warn(warning)
    folders, errors = [], ["", ""]
    for side, (name, commit) in enumerate(zip(outcome.names, outcome.commits, strict=True)):
        try:
            folders.append(builds.build(commit))
        except BuildError as error:
            errors[side] = "the commit did not build"
            outcome.errors.append(f"{name} did not build:\n{error}")
    benchmarks = builds.discover(args.bench or [], folders[::-1])
    trials = trials_of(benchmarks)
    old_cases = functools.cache(lambda: builds.own_cases(outcome.commits[0]))

    def is_new(trial: Trial) -> bool:
        known = old_cases()
        return known is not None and trial.identity not in known

    outcome.comparison = Comparison(trials, _rules(args, len(trials)), is_new)
    if not trials:
        raise UserError(f"No case matches {' or '.join(args.bench or ['anything'])}.")
    if any(errors):
        for trial in trials:
            trial.verdict, trial.errors = FAILED, errors
        return
    progress = Progress(
        builds.conf, [outcome.commits, builds.env.name, args.machine, args.attribute, args.bench]
    )
    if progress.resumed:
        asv_compat.info(f"Resuming an interrupted run, which left {progress.resumed} paired runs")

    @contextlib.contextmanager
    def new_coordinator() -> Iterator[Coordinator]:
        with builds.coordinator(folders) as coordinator:
            yield lambda trial: progress.recall(
                [trial.benchmark["name"], trial.index],
                lambda: coordinator(trial),
                lambda answer: not any(side["message"] for side in answer["sides"]),
            )

    outcome.comparison.run(new_coordinator, asv_compat.info)
    if not (is_draft or args.quick):
        for side, commit in enumerate(outcome.commits):
            rows = [_row(x, trials, side) for x in benchmarks.values()]
            asv_compat.store(builds.conf, builds.env, benchmarks, commit, rows)
    progress.finish()


def _row(benchmark: dict[str, Any], trials: list[Trial], side: int) -> tuple[str, Any, list[int]]:
    """One benchmark on one build, as `asv run` would have measured it."""
    ours = {trial.index: trial for trial in trials if trial.benchmark is benchmark}
    samples = [
        ours[x].samples(side) if x in ours else []
        for x in range(len(points_of(benchmark["params"])))
    ]
    errors = {index: x.errors[side] for index, x in ours.items() if x.errors[side]}
    result = asv_compat.BenchmarkResult(
        result=[None if x in errors else min(y, default=math.nan) for x, y in enumerate(samples)],
        samples=[x or None for x in samples],
        number=[1 if x else None for x in samples],
        errcode=int(bool(errors)),
        stderr="\n".join(
            f"For parameters: {', '.join(ours[x].point)}\n{y}" for x, y in errors.items()
        ),
        profile=None,
    )
    return benchmark["name"], result, list(ours)
