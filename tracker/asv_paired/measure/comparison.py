"""Decides which paired runs to hold: a first pass over all cases, and then whatever is in doubt."""

import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..stats import verdicts
from ..stats.trials import (
    FAILED,
    MIN_GROUP,
    NEW,
    NEWLY_SKIPPED,
    SKIPPED,
    Group,
    PairedRun,
    Trial,
    groups_of,
)
from ..stats.verdicts import FASTER, SLOWER, UNCHANGED, UNDECIDED

# Holds a paired run. The answer has "seconds", and "sides": each build's kind, message and values.
Coordinator: TypeAlias = Callable[[Trial], dict[str, Any]]

MAX_ROUNDS = 60
# The shares of the budget that one case may use.
SHARE_IN_DOUBT, SHARE_OF_SUSPECT = 0.1, 0.3


@dataclass
class Rules:
    factor: float
    budget_seconds: float
    first_rounds: int = verdicts.MIN_TO_CLEAR
    use_statistics: bool = True
    # Many cases together show a smaller change than one does. None stands for `factor`.
    group_factor: float | None = None


class Comparison:
    """`is_new` says of a case that fails on the base alone whether the base never had it."""

    def __init__(
        self, trials: list[Trial], rules: Rules, is_new: Callable[[Trial], bool] = lambda _: False
    ) -> None:
        self.trials, self.rules, self.groups = trials, rules, groups_of(trials)
        self.group_factor, self._is_new = rules.group_factor or rules.factor, is_new
        self._strict = verdicts.strict_confidence(max(len(trials) + len(self.groups), 1))
        self._suspects: set[Trial] = set()

    def run(
        self,
        new_coordinator: Callable[[], AbstractContextManager[Coordinator]],
        say: Callable[[str], None],
    ) -> None:
        """Each round has a new coordinator, and so a new layout of memory."""
        spent = 0.0
        for number in range(1, max(MAX_ROUNDS, self.rules.first_rounds) + 1):
            is_first_pass = number <= self.rules.first_rounds
            groups = [x for x in self.groups if is_first_pass or self._wants_round(x)]
            due = self._due(groups, is_first_pass)
            if not is_first_pass and (spent >= self.rules.budget_seconds or not due):
                groups, due = self._overtime()
            if not due:
                return
            stage = "First pass" if is_first_pass else "Confirming"
            say(f"{stage}, round {number}: {len(due)} case{'s' * (len(due) != 1)}")
            try:
                with new_coordinator() as coordinator:
                    for trial in due:
                        seconds = self._record(trial, coordinator(trial)) * (not is_first_pass)
                        trial.seconds += seconds
                        spent += seconds
                for group in groups:
                    logs = [x.runs[-1].typical for x in group.members if x in due and x.estimate]
                    group.logs += [statistics.median(logs)] if len(logs) >= MIN_GROUP else []
            finally:
                self._judge()

    def _wants_round(self, group: Group) -> bool:
        return group.verdict == UNDECIDED and sum(map(self._can_go_on, group.members)) >= MIN_GROUP

    def _can_go_on(self, trial: Trial) -> bool:
        share = SHARE_OF_SUSPECT if trial in self._suspects else SHARE_IN_DOUBT
        has_time = trial.seconds < share * self.rules.budget_seconds
        return bool(trial.estimate) and (has_time or self._is_alarming(trial))

    def _is_alarming(self, suspect: Trial | Group) -> bool:
        """Whether it is probably slower, and nothing of its kind is yet confirmed to be."""
        if not (self.rules.budget_seconds and suspect.verdict == UNDECIDED and suspect.estimate):
            return False
        kin: Sequence[Trial | Group]
        if isinstance(suspect, Group):
            kin, factor, count = self.groups, self.group_factor, len(suspect.logs)
        else:
            kin, factor, count = self.trials, self.rules.factor, len(suspect.runs)
        ratio, low, _ = suspect.estimate
        is_likely = (ratio if count < verdicts.MIN_TO_FLAG else low) > factor
        return is_likely and all(x.verdict != SLOWER for x in kin)

    def _overtime(self) -> tuple[list[Group], list[Trial]]:
        """A slowdown, or a slow machine, spends the budget. Nothing must pass for that reason."""
        groups = list(filter(self._is_alarming, self.groups))
        members = {trial for group in groups for trial in group.members if trial.estimate}
        return groups, [x for x in self.trials if x in members or self._is_alarming(x)]

    def _due(self, groups: Sequence[Group], is_first_pass: bool) -> list[Trial]:
        if is_first_pass:
            return [x for x in self.trials if x.verdict not in (FAILED, SKIPPED, NEWLY_SKIPPED)]
        members = {trial for group in groups for trial in group.members}
        wanted = (x for x in self.trials if x.verdict == UNDECIDED or x in members)
        return [trial for trial in wanted if self._can_go_on(trial)]

    def _record(self, trial: Trial, answer: dict[str, Any]) -> float:
        before, after = sides = answer["sides"]
        if before["kind"] == after["kind"] == "done":
            trial.runs.append(PairedRun.of(before["values"], after["values"]))
            return float(answer["seconds"])
        trial.errors = [side["message"] for side in sides]
        if before["message"] and after["kind"] == "done" and self._is_new(trial):
            trial.errors[0] = ""
        for side, values in zip(sides, trial.alone, strict=True):
            values += [statistics.fmean(side["values"])] if side["kind"] == "done" else []
        if any(trial.errors):
            trial.verdict = FAILED
        else:
            trial.runs.clear()
            ran = (before["kind"] == "done", after["kind"] == "done")
            trial.verdict = NEWLY_SKIPPED if ran[0] else NEW if ran[1] else SKIPPED
        return float(answer["seconds"])

    def _judge(self) -> None:
        for group in self.groups:
            if group.verdict not in (SLOWER, FASTER):
                group.verdict = self._verdict(group.logs, self.group_factor, self._strict)
        changed = {(x, group.verdict) for group in self.groups for x in group.members}
        for trial in self.trials:
            if trial.estimate:
                self._judge_case(trial, changed)

    def _judge_case(self, trial: Trial, changed: set[tuple[Trial, str]]) -> None:
        factor, limit = self.rules.factor, math.log(self.rules.factor)
        typical, overall = [x.typical for x in trial.runs], [x.overall for x in trial.runs]
        change = math.log(verdicts.estimate(typical).ratio)
        # In a group that is known to have changed this way, the case is not one chance in many.
        is_expected = (trial, SLOWER if change > 0 else FASTER) in changed
        verdict = self._verdict(
            typical, factor, verdicts.CONFIDENCE if is_expected else self._strict
        )
        if verdict == UNCHANGED and is_expected and len(typical) < verdicts.MIN_TO_FLAG:
            verdict = UNDECIDED
        # The middle slices do not show a stall in one call of many. The mean is too noisy to lead.
        trial.in_some_calls = (
            verdict in (UNCHANGED, FASTER) and sorted(overall)[len(overall) // 4] > limit
        )
        if trial.in_some_calls:
            verdict = self._verdict(overall, factor, self._strict)
        trial.verdict = verdict
        self._suspects -= {trial}
        self._suspects |= {trial} if abs(change) > limit or trial.in_some_calls else set()

    def _verdict(self, logs: Sequence[float], factor: float, strict: float) -> str:
        if self.rules.use_statistics or not logs:
            return verdicts.judge(logs, factor, strict)
        ratio = verdicts.estimate(logs).ratio
        return SLOWER if ratio > factor else FASTER if ratio < 1 / factor else UNCHANGED
