"""`asv continuous`: builds two commits, compares them, stores the values and reports."""

import contextlib
import json
import math
import os
import re
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import accepted, asv_compat, failures, listings
from ..cases import Case
from ..configurations import Configurations
from ..errors import BuildError, UserError
from ..folders import REPORTS
from ..measure.build_pair import BuildPair
from ..measure.builds import digest_of
from ..measure.comparison import GROUP_FACTOR, Answer, Rules, compare, group_factor
from ..measure.imports import Build
from ..measure.processes import RemoteError
from ..measure.suite import Suite
from ..project import WORKING_TREE, Project
from ..report.meter import Meter
from ..report.outcome import Outcome, Section, without_text
from ..report.tables import as_markdown, as_text
from ..selection import select, select_to_run
from ..stats.trials import FAILED
from ..stats.verdicts import UNCHANGED, UNDECIDED
from ..store import links
from ..store.progress import Progress
from ..store.results import PAIRED, without_conditions
from . import suite_changes
from .linking import link_of
from .options import budget_seconds, is_experiment, warn_of_idle_attributes, warn_of_idle_options
from .paired_values import store_values
from .sides import Sides
from .testbed import Testbed, open_testbed
from .unmeasured import unmeasured

BUDGET_PER_CASE, MIN_BUDGET = 1.0, 25.0
IDLE_OPTIONS = {
    "split": "the report goes by family, worst first",
    "interleave_rounds": "the two builds always take slices in turn",
}


def continuous(project: Project, args: Any, stock: Callable[..., Any]) -> int:
    """Turn every error into a report: asv's exit code for an error would mean a regression."""
    start = time.monotonic()
    names, wants_merge_base = _names_of(args)
    outcome, shows_text = Outcome(names, Rules(), project.hooks.throughput_of), False
    with contextlib.ExitStack() as stack:
        try:
            outcome.rules = _rules(args, cases=0)
            outcome.is_strict, shows_text = _is_strict(project), project.settings.failure_text
            _name_commits(project, outcome, wants_merge_base)
            warn_of_idle_options("continuous", IDLE_OPTIONS)
            testbed = stack.enter_context(open_testbed(project, args, PAIRED))
            outcome.machine = args.machine
            _compare_everywhere(testbed, outcome)
        except KeyboardInterrupt:
            outcome.interrupted = True
        except Exception as error:
            outcome.errors.append(_message_of(error))
        outcome.seconds = time.monotonic() - start
        report, profile = outcome.as_json(), project.hooks.command("profile")
        written = report if shows_text else without_text(report)
        files = {"json": json.dumps(written, indent=1), "md": as_markdown(written, profile)}
        REPORTS.mkdir(exist_ok=True)
        for suffix, text in files.items():
            (REPORTS / f"comparison.{suffix}").write_text(text, "utf-8", "replace")
    asv_compat.flush()
    print(f"\n{as_text(report, profile, not args.only_changed, args.sort == 'name')}")
    return int(report["exit_code"])


def default_rules(cases: int) -> Rules:
    seconds = budget_seconds(max(BUDGET_PER_CASE * cases, MIN_BUDGET))
    return Rules(budget_seconds=seconds, group_factor=GROUP_FACTOR)


def _rules(args: Any, cases: int) -> Rules:
    if not 1 <= args.factor < math.inf:
        raise UserError(f"--factor must be at least 1, not {args.factor:g}.")
    rules = default_rules(cases)
    rules.factor, rules.use_statistics = args.factor, args.use_stats
    rules.first_rounds = max(int((args.attribute or {}).get("rounds", rules.first_rounds)), 1)
    rules.group_factor = group_factor(args.factor)
    if args.quick:
        rules.first_rounds, rules.budget_seconds, rules.has_long_runs = 1, None, False
    return rules


def _is_strict(project: Project) -> bool:
    given = os.environ.get("BENCH_STRICT", "").strip()
    if given not in ("", "0", "1"):
        raise UserError(f"BENCH_STRICT must be 0 or 1, not {given!r}.")
    return given == "1" if given else project.settings.strict


def _message_of(error: Exception) -> str:
    """Describe an error. Only the first line is our own text, so only it goes into files."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, asv_compat.AsvError | asv_compat.ProcessError):
        return f"asv has stopped:\n{error}"
    return f"asv-paired has crashed:\n{''.join(traceback.format_exception(error))}"


def _names_of(args: Any) -> tuple[tuple[str, str], bool]:
    """The base and the head; and whether they were typed as A...B, for the merge base."""
    if not args.base and (ends := re.fullmatch(r"(.*?)(\.\.\.?)(.*)", args.branch)):
        return (ends[1] or "HEAD", ends[3] or "HEAD"), ends[2] == "..."
    parent = "HEAD" if args.branch == WORKING_TREE else f"{args.branch}^"
    return (args.base or parent, args.branch), False


def _name_commits(project: Project, outcome: Outcome, wants_merge_base: bool) -> None:
    project.asv_repo.pull()
    outcome.names = base, head = project.spell(outcome.names[0]), project.spell(outcome.names[1])
    outcome.commits = project.resolve(base), project.resolve(head)
    _choose_base(project, outcome, wants_merge_base)
    commits = outcome.commits
    outcome.accepted, reworded = accepted.changes(project, *commits)
    for pattern in reworded:
        _warn(
            outcome,
            f"{accepted.FILE}: the entry for {pattern} replaces one of the base's, so it allows "
            "nothing further. Keep the old entry beside it.",
        )
    outcome.tip = project.repo.merged_tip(*commits)
    if WORKING_TREE not in outcome.names:
        project.warn_of_uncommitted_changes()
    if commits[0] == commits[1]:
        _warn(
            outcome,
            f"{base} and {head} are the same commit, so this measures only the machine's noise. "
            "Commit your change on a branch, or use `asv continuous HEAD~1 HEAD`.",
        )


def _choose_base(project: Project, outcome: Outcome, wants_merge_base: bool) -> None:
    """Choose a base that does not blame the head for later commits on the base's branch.

    So the merge base is taken if the base is a branch and each has commits that the other lacks.
    A hash or a tag as the base, or a tag as the head, is taken as given, unless typed as A...B.
    """
    repo, (base, head), commits = project.repo, outcome.names, outcome.commits
    is_branch = repo.kind_of(base) == "branch" and repo.kind_of(head) != "tag"
    fork = repo.merge_base(*commits, may_fetch=wants_merge_base or is_branch)
    if fork == commits[0]:
        return
    if not fork:
        if wants_merge_base:
            raise UserError(f"{base} and {head} have no merge base in this clone.")
        if is_branch:
            _warn(outcome, f"{base} and {head} have no merge base, so they are compared as given.")
    elif wants_merge_base or (is_branch and fork != commits[1]):
        outcome.commits, outcome.is_merge_base = (fork, commits[1]), True
        _warn(
            outcome,
            f"{base} has commits that {head} lacks, so {head} is held against their merge base, "
            f"{fork[:8]}. To compare with the tip instead, give its hash, {commits[0][:8]}.",
        )
    else:
        hint = f" To judge {head} alone, give {base}...{head}." * (fork != commits[1])
        _warn(
            outcome, f"{base} has commits that {head} lacks, and their effect is counted too.{hint}"
        )


def _warn(outcome: Outcome, warning: str) -> None:
    outcome.warnings.append(warning)
    asv_compat.warn(warning)


def _compare_everywhere(testbed: Testbed, outcome: Outcome) -> None:
    """What goes wrong in one environment of the matrix keeps no other from running."""
    outcome.left_out = list(testbed.left_out)
    configurations = Configurations(testbed.project, testbed.args.config, outcome.commits)
    outcome.not_compared += configurations.fallbacks
    for env in testbed.environments:
        first_error = len(outcome.errors)
        try:
            with testbed.open_suite(env) as suite:
                _compare_in(testbed, suite, Sides(testbed, suite, configurations), outcome)
        except (UserError, asv_compat.AsvError, asv_compat.ProcessError) as error:
            outcome.errors.append(_message_of(error))
        if len(testbed.environments) > 1:
            name = without_conditions(env.name)
            outcome.errors[first_error:] = [f"In {name}: {x}" for x in outcome.errors[first_error:]]
    outcome.not_compared += unmeasured(configurations, outcome.differences)


def _compare_in(testbed: Testbed, suite: Suite, sides: Sides, outcome: Outcome) -> None:
    args, builds, errors = testbed.args, [], ["", ""]
    for side, name in enumerate(outcome.names):
        try:
            # A head that breaks its own configuration must fail.
            builds.append(sides.build(side, may_fall_back=side == 0))
        except BuildError as error:
            errors[side] = failures.NOT_BUILT
            outcome.errors.append(f"{name} did not build:\n{error}")
    if not builds:
        if len(testbed.environments) > 1:  # Then the project does not support this environment.
            cause = outcome.errors[-1].partition("\n")[2]
            del outcome.errors[-2:]
            name = without_conditions(suite.env.name)
            outcome.left_out.append(f"Neither commit builds in {name}.\n{cause}")
        return
    outcome.not_compared += sides.fallbacks
    origin = listings.origin_of(testbed.project, builds[-1].commit)
    every_case, patterns = suite.cases(builds[-1]), args.bench or []
    old_cases = None if any(errors) else _own_cases(testbed.project, suite, builds[0], outcome)
    withheld = suite_changes.withheld(suite, builds[0], old_cases or [], every_case)
    cases = every_case + withheld
    pair = BuildPair(suite, builds, select_to_run(cases, patterns))
    outcome.sections.append(section := Section(suite.env.name, pair.trials, pair.groups))
    if any(errors):
        for trial in pair.trials:
            trial.verdict, trial.errors = FAILED, errors
        return
    outcome.differences.append(difference := sides.difference(builds))
    if old_cases is not None:
        pair.old_cases = {case.identity for case in old_cases}
        section.removed = suite_changes.removed(
            suite, builds[1], select_to_run(old_cases, patterns), cases
        )
        section.edited = suite_changes.edited(old_cases, cases)
    if not pair.trials:
        raise UserError(f"No case matches {' or '.join(args.bench or ['anything'])}.")
    for pattern in patterns:
        if not select(cases + section.removed, [pattern]):
            _warn(outcome, f"No case matches {pattern}.")
    is_pair = len(set(outcome.commits)) > 1
    are_times = all(trial.subject.is_time for trial in pair.trials)
    is_same = len({digest_of(x, testbed.project.conf.project * are_times) for x in builds}) == 1
    if is_pair and is_same and not difference.at_run_time:
        _pass_identical(testbed, suite, pair, section, outcome)
        return
    digests = list(map(digest_of, builds))
    _allow_slowdowns(pair, cases, outcome)
    warn_of_idle_attributes(suite.attributes, [x.subject for x in pair.trials])
    identity = [outcome.commits, suite.env.name, difference.surroundings]
    with testbed.resuming(identity, "paired runs") as progress:
        pair.recall = partial(_recall, progress, set(cases if args.show_stderr else ()))
        with Meter("Comparing") as meter:
            compare(pair, _rules(args, len(pair.trials)), asv_compat.info, meter.update)
        if pair.too_slow:
            outcome.not_compared.append(_too_slow(suite, pair.too_slow))
        if WORKING_TREE not in outcome.names and not args.quick:
            listings.save(testbed.project, every_case, origin)
            listed = [trial for trial in pair.trials if trial.subject not in withheld]
            store_values(testbed, suite, listed, builds)
            # The history assumes that a link measures only a change of the code.
            is_todays = all(suite.environment_of(build) is suite.env for build in builds)
            is_code_alone = is_pair and is_todays and not difference.surroundings
            if is_code_alone and not is_experiment(suite.attributes):
                link = link_of(outcome.commits, digests, links.GATE, pair.trials)
                links.save(testbed.project.results / args.machine, suite.env.name, link)


def _too_slow(suite: Suite, cases: Sequence[Case]) -> str:
    return (
        f"Neither build finished {', '.join(case.label for case in cases)} in "
        f"{suite.timeout(cases[0]):g} s. To allow more, pass -a timeout=SECONDS. To leave a test "
        'out, add "-k", "not NAME" to the list "pytest" in asv.conf.json.'
    )


def _allow_slowdowns(pair: BuildPair, cases: Sequence[Case], outcome: Outcome) -> None:
    by_case = accepted.by_case(outcome.accepted, cases)
    for trial in pair.trials:
        trial.allowed = math.log(accepted.allowance(by_case.get(trial.subject, ())))
    for acceptance in set(outcome.accepted).difference(*by_case.values()):
        _warn(outcome, f"{accepted.FILE}: no case matches {acceptance.pattern}.")


def _pass_identical(
    testbed: Testbed, suite: Suite, pair: BuildPair, section: Section, outcome: Outcome
) -> None:
    """Pass identical builds. If the suite has changed, run one round to catch failures."""
    section.is_identical, section.groups = True, []
    if not suite_changes.is_changed(testbed.project, outcome.commits):
        section.trials = []
        return
    for trial in compare(pair, Rules.fixed(rounds=1), asv_compat.info):
        if trial.verdict == UNDECIDED:
            trial.verdict = UNCHANGED


def _own_cases(project: Project, suite: Suite, base: Build, outcome: Outcome) -> list[Case] | None:
    try:
        return suite_changes.own_cases(project, suite, base)
    except RemoteError as error:
        cause = failures.from_traceback(str(error)) or error
        name = outcome.names[0]
        _warn(outcome, f"The suite of {name} cannot be imported, so removals are unknown:\n{cause}")
        return None


def _recall(
    progress: Progress, unshown: set[Case], case: Case, measure: Callable[[], Answer]
) -> Answer:
    """Resume or measure a paired run. For a case in `unshown`, print its output, once."""
    answer: Answer = progress.recall([case.name, case.index], measure, _worth_keeping)
    if case in unshown:
        unshown.remove(case)
        for name, side in zip(("base", "head"), answer["sides"], strict=True):
            if side["printed"]:
                asv_compat.info(f"{case.label} on the {name}:\n{side['printed']}")
    return answer


def _worth_keeping(answer: Answer) -> Any:
    if any(side["kind"] == FAILED for side in answer["sides"]):
        return None
    return answer | {"sides": [side | {"printed": ""} for side in answer["sides"]]}
