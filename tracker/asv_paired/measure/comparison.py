"""`compare`: a first pass of paired runs over all trials, then more for the undecided ones."""

import abc
import contextlib
import statistics
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NotRequired, TypedDict

from ..stats import verdicts
from ..stats.judging import Criteria, judge_case, weigh
from ..stats.trials import (
    FAILED,
    MIN_GROUP,
    NEW,
    NEWLY_SKIPPED,
    SKIPPED,
    Group,
    Load,
    PairedRun,
    Subject,
    Trial,
    groups_of,
)
from ..stats.verdicts import FASTER, SLOWER, UNDECIDED, WIDE
from .paired_run import Side

MAX_ROUNDS = 60
# The factor for groups that goes with the default factor for cases, which is 1.1.
GROUP_FACTOR = 1.05
# The share of the budget that one trial may use: usually, and if it seems to have changed.
SHARE_IN_DOUBT, SHARE_IF_CHANGED = 0.1, 0.3
# The long runs of a case that seems to have changed. Any other case gets one.
LONG_RUNS_IF_CHANGED = 2
# With calls of 10 ms, the budget ends after about six runs, the least that can flag a case.
MAX_RUNS_TO_PROVE = 2 * verdicts.MIN_TO_FLAG


class Answer(TypedDict):
    """One paired run of one trial: its two sides, and what it cost."""

    sides: list[Side]
    seconds: float
    is_long: NotRequired[bool]


class Contenders(abc.ABC, Generic[Subject]):
    """What is compared. Its trials and groups hold all that is known, after an interrupt too."""

    def __init__(self, trials: list[Trial[Subject]]) -> None:
        self.trials, self.groups = trials, groups_of(trials)

    @abc.abstractmethod
    def run_round(self, due: Sequence[Trial[Subject]]) -> Generator[Answer, None, None]:
        """Yield one paired run for each trial of `due`, in order."""

    def is_new(self, trial: Trial[Subject]) -> bool:
        """Whether the first side never had this trial, so that its failure there is no error."""
        return False


@dataclass
class Rules:
    factor: float = 1.1
    # The time for confirming undecided trials. With None, only the first pass runs.
    budget_seconds: float | None = None
    first_rounds: int = verdicts.MIN_TO_CLEAR
    use_statistics: bool = True
    # Many cases together show a smaller change than one does. None stands for `factor`.
    group_factor: float | None = None
    # Judge the mean of all calls too, where the second side's typical call is no slower.
    looks_for_stalls: bool = True
    # Ask for runs as long as asv's own measurement, and believe those where short ones differ.
    has_long_runs: bool = True

    @classmethod
    def fixed(cls, rounds: int) -> "Rules":
        """Rules that only measure a ratio and its interval, and treat both sides alike."""
        return cls(first_rounds=rounds, looks_for_stalls=False, has_long_runs=False)


def group_factor(factor: float) -> float:
    """The factor for groups: 0.05 below `factor`, but at least 1.05, and never above `factor`."""
    return min(factor, max(GROUP_FACTOR, round(factor - (Rules.factor - GROUP_FACTOR), 9)))


def compare(
    contenders: Contenders[Subject],
    rules: Rules,
    say: Callable[[str], None] = lambda _: None,
    on_progress: Callable[[float, str], None] = lambda share, stage: None,
) -> list[Trial[Subject]]:
    """Measure, and return the trials, each with its ratio, its interval and its verdict.

    `on_progress` is told the share of the first pass that is done, and then that of the budget.
    """
    _Schedule(contenders, rules).run(say, on_progress)
    return contenders.trials


class _Schedule:
    def __init__(self, contenders: Contenders[Any], rules: Rules) -> None:
        self._contenders, self.rules = contenders, rules
        self.trials, self.groups = contenders.trials, contenders.groups
        self.group_factor = rules.group_factor or rules.factor
        strict = verdicts.strict_confidence(max(len(self.trials) + len(self.groups), 1))
        self._criteria = Criteria(
            rules.factor, strict, rules.use_statistics, rules.looks_for_stalls
        )
        self._budget = rules.budget_seconds or 0
        self._seem_changed: set[Trial[Any]] = set()

    def run(self, say: Callable[[str], None], on_progress: Callable[[float, str], None]) -> None:
        spent = 0.0
        for number in range(1, max(MAX_ROUNDS, self.rules.first_rounds) + 1):
            is_first_pass = number <= self.rules.first_rounds
            groups = [x for x in self.groups if is_first_pass or self._wants_round(x)]
            due = self._due(groups, is_first_pass)
            if not is_first_pass and (spent >= self._budget or not due):
                groups, due = self._overtime()
            if not due:
                return
            stage = "First pass" if is_first_pass else "Confirming"
            say(f"{stage}, round {number}: {len(due)} case{'s' * (len(due) != 1)}")
            for trial in due:
                trial.wants_long_run = self._wants_long_run(trial)
            try:
                with contextlib.closing(self._contenders.run_round(due)) as answers:
                    for count, (trial, answer) in enumerate(zip(due, answers, strict=True), 1):
                        self._record(trial, answer, number)
                        if is_first_pass:
                            rounds = number - 1 + count / len(due)
                            on_progress(rounds / self.rules.first_rounds, "first pass")
                        else:
                            trial.seconds += answer["seconds"]
                            spent += answer["seconds"]
                            on_progress(spent / max(self._budget, 1), "confirming")
                measured = {trial for trial in due if trial.estimate and trial.has_ratio}
                for group in groups:
                    group.rounds[number] = len(measured.intersection(group.members))
            finally:
                self._judge()

    def _wants_long_run(self, trial: Trial[Any]) -> bool:
        wanted = LONG_RUNS_IF_CHANGED if trial in self._seem_changed else 1
        is_too_few = sum(run.is_long for run in trial.all_runs) < wanted
        return self.rules.has_long_runs and (is_too_few or len(trial.runs) < len(trial.all_runs))

    def _lacks_runs(self, trial: Trial[Any]) -> bool:
        """Whether to exceed the budget, because too few runs count or a slowdown needs proof."""
        if not trial.estimate:
            return False
        if len(trial.runs) < self.rules.first_rounds:
            return True
        may_confirm = self.rules.budget_seconds is not None and trial.verdict == UNDECIDED
        if not may_confirm or len(trial.runs) >= MAX_RUNS_TO_PROVE:
            return False
        return verdicts.estimate(trial.excess(trial.in_some_calls)).low > self.rules.factor

    def _wants_round(self, group: Group) -> bool:
        able = sum(trial.has_ratio and self._can_go_on(trial) for trial in group.members)
        return group.verdict == UNDECIDED and able >= MIN_GROUP

    def _can_go_on(self, trial: Trial[Any]) -> bool:
        share = SHARE_IF_CHANGED if trial in self._seem_changed else SHARE_IN_DOUBT
        # An interval that stays so wide fails the gate, so it may use all that is left.
        has_time = trial.seconds < share * self._budget or trial.doubt == WIDE
        return bool(trial.estimate) and (has_time or self._is_alarming(trial))

    def _is_alarming(self, judged: Trial[Any] | Group) -> bool:
        """Whether a trial or group is probably slower, while no other is confirmed to be."""
        may_confirm = self.rules.budget_seconds is not None
        if not (may_confirm and judged.verdict == UNDECIDED and judged.estimate):
            return False
        kin: Sequence[Trial[Any] | Group]
        if isinstance(judged, Group):
            kin, factor, logs = self.groups, self.group_factor, judged.logs
        else:
            kin, factor, logs = (
                self.trials,
                self.rules.factor,
                judged.excess(judged.in_some_calls),
            )
        ratio, low, _ = verdicts.estimate(logs)
        is_likely = (ratio if len(logs) < verdicts.MIN_TO_FLAG else low) > factor
        return is_likely and all(x.verdict != SLOWER for x in kin)

    def _overtime(self) -> tuple[list[Group], list[Trial[Any]]]:
        """What still runs after the budget, so that no slowdown passes for lack of time."""
        groups = list(filter(self._is_alarming, self.groups))
        members = {trial for group in groups for trial in group.members if trial.estimate}
        due = [
            x for x in self.trials if x in members or self._is_alarming(x) or self._lacks_runs(x)
        ]
        return groups, due

    def _due(self, groups: Sequence[Group], is_first_pass: bool) -> list[Trial[Any]]:
        if is_first_pass:
            return [x for x in self.trials if x.verdict not in (FAILED, SKIPPED, NEWLY_SKIPPED)]
        members = {trial for group in groups for trial in group.members}
        wanted = {x for x in self.trials if x.verdict == UNDECIDED or x in members}
        return [
            x for x in self.trials if (x in wanted and self._can_go_on(x)) or self._lacks_runs(x)
        ]

    def _record(self, trial: Trial[Any], answer: Answer, number: int) -> None:
        before, after = sides = answer["sides"]
        if before["kind"] == after["kind"] == "done":
            run = PairedRun.of(before["values"], after["values"])
            is_long, load = answer.get("is_long", False), Load(*after.get("load", ()))
            trial.add(run._replace(round=number, is_long=is_long, load=load))
            return
        trial.errors = [side["message"] if side["kind"] == "failed" else "" for side in sides]
        if trial.errors[0] and after["kind"] == "done" and self._contenders.is_new(trial):
            trial.errors[0] = ""
        for side, values in zip(sides, trial.alone, strict=True):
            values += [statistics.fmean(side["values"])] if side["kind"] == "done" else []
        if any(trial.errors):
            trial.verdict = FAILED
        else:
            trial.runs, trial.all_runs = [], []
            ran = (before["kind"] == "done", after["kind"] == "done")
            trial.verdict = NEWLY_SKIPPED if ran[0] else NEW if ran[1] else SKIPPED
            is_known = not self._contenders.is_new(trial)
            trial.is_skipped_before = is_known and before["kind"] == "skipped"

    def _judge(self) -> None:
        for_groups = self._criteria._replace(factor=self.group_factor)
        of_groups = defaultdict(set)
        for group in self.groups:
            if group.verdict not in (SLOWER, FASTER):
                group.observe()
                group.verdict, group.doubt, _ = weigh(group.logs, for_groups)
            for trial in group.members:
                of_groups[trial].add(group.verdict)
        self._seem_changed.clear()
        for trial in (x for x in self.trials if x.estimate):
            found = judge_case(trial, self._criteria, of_groups[trial])
            trial.verdict, trial.doubt, trial.in_some_calls = found
            ratio = verdicts.estimate(trial.excess(overall=False)).ratio
            if max(ratio, 1 / ratio) > self.rules.factor or trial.in_some_calls:
                self._seem_changed.add(trial)
