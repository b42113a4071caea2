"""A finished comparison: its exit code, and its form as JSON, from which the tables are made."""

import copy
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .. import failures
from ..accepted import Acceptance
from ..cases import Benchmark, Case
from ..difference import Difference
from ..exit_codes import BROKEN, IN_DOUBT, INTERRUPTED, PASSED, REGRESSION
from ..measure.comparison import Rules
from ..settings import Throughput
from ..stats.judging import WIDE_RATIO
from ..stats.trials import ACCEPTED, BUSY_SHARE, FAILED, NEW, NEWLY_SKIPPED, SKIPPED, Group, Trial
from ..stats.verdicts import (
    CONFIDENCE,
    FASTER,
    NOT_SLOWER,
    SLOWER,
    UNCHANGED,
    UNCLEAR,
    UNCONFIRMED,
    UNDECIDED,
    WIDE,
    Estimate,
)
from .units import counted

FORMAT = 1
REMOVED = "removed"
# A run is undecided as a whole if more than this share of its cases may be slower.
MAX_IN_DOUBT = 0.25
MAY_BE_SLOWER = (UNCLEAR, WIDE, UNCONFIRMED)
WORST_FIRST = (
    FAILED,
    NEWLY_SKIPPED,
    SLOWER,
    REMOVED,
    ACCEPTED,
    UNDECIDED,
    NOT_SLOWER,
    FASTER,
    NEW,
    UNCHANGED,
    SKIPPED,
)


@dataclass
class Section:
    """The comparison in one environment."""

    environment: str
    trials: list[Trial[Case]]
    groups: list[Group]
    # The cases of the base's suite that today's lacks.
    removed: list[Case] = field(default_factory=list)
    # The cases that the base's suite has in another version.
    edited: set[Case] = field(default_factory=set)
    is_identical: bool = False


@dataclass
class Outcome:
    names: tuple[str, str]
    rules: Rules
    throughput_of: Callable[[Benchmark], Throughput | None]
    sections: list[Section] = field(default_factory=list)
    commits: tuple[str, str] = ("", "")
    is_merge_base: bool = False  # whether the base is the merge base of the two names
    tip: str = ""  # where a search for the cause ends
    machine: str = ""
    warnings: list[str] = field(default_factory=list)
    accepted: list[Acceptance] = field(default_factory=list)
    # What kept the comparison from running, in whole or in part.
    errors: list[str] = field(default_factory=list)
    # Why environments of the matrix were not compared.
    left_out: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    # Each fallback to today's configuration, and each change that was not measured.
    not_compared: list[str] = field(default_factory=list)
    interrupted: bool = False
    is_strict: bool = False
    seconds: float = 0

    @property
    def is_identical(self) -> bool:
        return bool(self.sections) and all(section.is_identical for section in self.sections)

    @property
    def trials(self) -> list[Trial[Case]]:
        return [x for section in self.sections for x in section.trials]

    def conclusion(self) -> tuple[int, str]:
        code, headline = self._headline()
        if skipped := sum(x.verdict == NEW and x.is_skipped_before for x in self.trials):
            headline += f" Skipped by the base, and not compared: {counted(skipped)}."
        if removed := sum(len(section.removed) for section in self.sections):
            headline += f" Removed from the suite, and not compared: {counted(removed)}."
        new = (x.subject in y.edited for y in self.sections for x in y.trials if x.verdict == NEW)
        if edited := sum(new):
            headline += f" Edited so that the base cannot run, and not compared: {counted(edited)}."
        if self.left_out:
            headline += f" Left out as unusable: {counted(len(self.left_out), 'environment')}."
        if self.not_compared:
            headline += " Not everything was compared, as the first lines say."
        return code, headline

    def _headline(self) -> tuple[int, str]:
        """The one place that decides the exit code. It counts verdicts, and reads no interval."""
        counts = Counter(map(_finding, self.trials))
        groups = Counter(_finding(x) for section in self.sections for x in section.groups)

        def tally(*findings: str) -> str:
            return _tally(sum(counts[x] for x in findings), sum(groups[x] for x in findings))

        if self.interrupted:
            return INTERRUPTED, "Interrupted. The same command resumes."
        if self.errors:
            part = "a part of " * (counts.total() > counts[FAILED])
            slower = f" Slower: {counted(counts[SLOWER])}." * bool(counts[SLOWER])
            return BROKEN, f"Failed: {part}the comparison could not be made.{slower}"
        if counts[FAILED] or counts[NEWLY_SKIPPED]:
            parts = (f"{counted(counts[x])} {x}" for x in (FAILED, NEWLY_SKIPPED) if counts[x])
            return BROKEN, f"Failed: {', '.join(parts)}."
        if self.is_identical:
            so = "" if self.not_compared else ", so no time can differ"
            return PASSED, f"Both commits build the same files{so}."
        if counts.total() == counts[SKIPPED]:
            return BROKEN, "Failed: no case ran."
        if not (compared := counts.total() - counts[SKIPPED] - counts[NEW]):
            return PASSED, "Nothing was compared, because the base runs none of the cases."
        is_quick = self.rules.budget_seconds is None
        cause = "One round cannot decide" if is_quick else "Too noisy to decide"
        unclear = sum(counts[x] for x in MAY_BE_SLOWER)
        doubt = f" {cause}: {counted(unclear)}." * bool(unclear)
        if slower := tally(SLOWER):
            return REGRESSION, f"Slower: {slower}.{doubt}"
        if self.is_strict and (undecided := tally(*MAY_BE_SLOWER)):
            return IN_DOUBT, f"Undecided, which fails in the strict mode: {undecided}."
        if beyond := tally(UNCONFIRMED):
            reason = f"the estimate of {beyond} lies beyond the factor, but is not confirmed"
        elif wide := tally(WIDE):
            reason = f"{wide} may be {WIDE_RATIO:g} times slower or more"
        else:
            is_many = unclear > MAX_IN_DOUBT * compared
            reason = f"{unclear} of {counted(compared)} may be slower" * is_many
        if reason and not is_quick:
            return IN_DOUBT, f"Undecided: {reason}. Run it on a quieter machine, or for longer."
        findings = {
            "Slower, and accepted": _tally(counts[ACCEPTED], 0),
            "Faster": tally(FASTER),
            "Not slower, and perhaps faster": _tally(counts[NOT_SLOWER], 0),
        }
        found = " ".join(f"{title}: {text}." for title, text in findings.items() if text)
        if 2 * unclear > compared:
            return PASSED, f"{doubt} {found}".strip()
        return PASSED, (found or "No regression was found.") + doubt

    def _busy(self) -> list[str]:
        count = sum(x.was_busy for x in self.trials)
        return [
            f"The machine was busy during {counted(count)}: other jobs took over {BUSY_SHARE:.0%} "
            "of the cores. A long call then waits more than a short one, so a change may look "
            "larger than it is, and its interval may miss the true ratio."
        ] * bool(count)

    def as_json(self) -> dict[str, Any]:
        code, conclusion = self.conclusion()
        base, head = (
            {"name": x, "commit": y} for x, y in zip(self.names, self.commits, strict=True)
        )
        left_out = [f"Left out: {reason}" for reason in self.left_out]
        groups, cases, removed = [], [], []
        for section in self.sections:
            where = {"environment": section.environment}
            groups += [(_badness(x), _group(x) | where) for x in section.groups]
            cases += [(_badness(x), self._case(x) | where) for x in section.trials]
            removed += [_names(case) | {"verdict": REMOVED} | where for case in section.removed]
        return {
            "format": FORMAT,
            "base": base | {"is_merge_base": self.is_merge_base},
            "head": head | {"tip": self.tip},
            "machine": self.machine,
            "environments": [section.environment for section in self.sections],
            "factor": self.rules.factor,
            "group_factor": self.rules.group_factor or self.rules.factor,
            "confidence": CONFIDENCE,
            "seconds": round(self.seconds, 1),
            "exit_code": code,
            "conclusion": conclusion,
            "identical": self.is_identical,
            "errors": self.errors,
            "warnings": self.warnings + left_out + self._busy(),
            "differences": [x.as_json() for x in self.differences],
            "not_compared": list(dict.fromkeys(self.not_compared + left_out)),
            "groups": [entry for _, entry in sorted(groups, key=lambda x: x[0])],
            "cases": [entry for _, entry in sorted(cases, key=lambda x: x[0])],
            "removed": removed,
            "accepted": [
                {"pattern": x.pattern, "ratio": x.ratio, "reason": x.reason} for x in self.accepted
            ],
        }

    def _case(self, trial: Trial[Case]) -> dict[str, Any]:
        case, sides = trial.subject, {}
        throughput = self.throughput_of(case.benchmark)
        for name, value, error in zip(("before", "after"), trial.values, trial.errors, strict=True):
            rate = throughput.amounts[case.index] / value if throughput and value else None
            sides[name] = {"value": value, "throughput": rate, "error": error or None}
        return {
            **_names(case),
            "verdict": trial.verdict,
            "not_slower": _finding(trial) == NOT_SLOWER,
            "busy": trial.was_busy,
            "in_some_calls": trial.in_some_calls,
            **_ratio(trial.estimate if trial.has_ratio else None, case.sign),
            "unit": case.unit,
            "throughput_unit": throughput and throughput.unit,
            **sides,
            "ratios": [round(math.exp(case.sign * x), 4) for x in trial.logs]
            if trial.has_ratio
            else [],
        }


def without_text(report: dict[str, Any]) -> dict[str, Any]:
    """Remove exceptions' text and programs' output, since workflows publish the report's files."""
    public = copy.deepcopy(report)
    for key in ("errors", "warnings", "not_compared"):
        public[key] = list(map(failures.without_output, report[key]))
    for side in (case[key] for case in public["cases"] for key in ("before", "after")):
        side["error"] = side["error"] and failures.without_text(side["error"])
    return public


def _finding(judged: Trial[Case] | Group) -> str:
    return judged.doubt if judged.verdict == UNDECIDED else judged.verdict


def _badness(judged: Trial[Case] | Group) -> tuple[int, float]:
    ratio = judged.estimate.ratio if judged.estimate else 1
    return WORST_FIRST.index(judged.verdict), ratio if judged.verdict == FASTER else -ratio


def _ratio(worsening: Estimate | None, sign: int) -> dict[str, Any]:
    """The ratio's fields in the report: always after over before, even if higher is better."""
    found = worsening and worsening.turned(sign)
    interval = found[1:] if found and found.high < math.inf else None
    return {"ratio": found and found.ratio, "interval": interval, "higher_is_better": sign < 0}


def _group(group: Group) -> dict[str, Any]:
    family = group.members[0].subject.family
    fields = {"name": group.name, "family": family, "cases": len(group.members)}
    found = group.with_accepted if any(x.allowed for x in group.members) else group.estimate
    is_accepted = 2 * sum(x.verdict == ACCEPTED for x in group.members) > len(group.members)
    verdict = ACCEPTED if is_accepted and group.verdict == UNCHANGED else group.verdict
    fields |= {"not_slower": _finding(group) == NOT_SLOWER}
    return fields | {"verdict": verdict, **_ratio(found, group.members[0].sign)}


def _names(case: Case) -> dict[str, Any]:
    return {
        "family": case.family,
        "benchmark": case.name,
        "parameters": case.axes,
        "label": case.label,
        "pattern": case.pattern,
    }


def _tally(cases: int, groups: int) -> str:
    return " and ".join(counted(x, noun) for x, noun in ((cases, "case"), (groups, "group")) if x)
