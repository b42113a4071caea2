"""A finished comparison: its exit code, and its form as JSON, from which the tables are made."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..measure.comparison import Comparison
from ..stats.trials import FAILED, NEW, NEWLY_SKIPPED, SKIPPED, Group, Trial
from ..stats.verdicts import CONFIDENCE, FASTER, SLOWER, UNCHANGED, UNDECIDED, Estimate
from .units import RATE_UNITS, rate

FORMAT = 1
PASSED, REGRESSION, BROKEN, INTERRUPTED = 0, 1, 2, 130
WORST_FIRST = (FAILED, NEWLY_SKIPPED, SLOWER, UNDECIDED, FASTER, NEW, UNCHANGED, SKIPPED)


@dataclass
class Outcome:
    names: tuple[str, str]
    comparison: Comparison
    commits: tuple[str, str] = ("", "")
    tip: str = ""  # where a search for the cause ends
    machine: str = ""
    warnings: list[str] = field(default_factory=list)
    # What kept the comparison from running, in whole or in part.
    errors: list[str] = field(default_factory=list)
    interrupted: bool = False
    seconds: float = 0

    def conclusion(self) -> tuple[int, str]:
        counts = Counter(trial.verdict for trial in self.comparison.trials)
        groups = Counter(group.verdict for group in self.comparison.groups)
        if self.interrupted:
            return INTERRUPTED, "Interrupted. The same command resumes."
        if self.errors:
            return BROKEN, "Failed: the comparison could not be made."
        if counts[FAILED] or counts[NEWLY_SKIPPED]:
            parts = (f"{_count(counts[x])} {x}" for x in (FAILED, NEWLY_SKIPPED) if counts[x])
            return BROKEN, f"Failed: {', '.join(parts)}."
        if counts.total() == counts[SKIPPED]:
            return BROKEN, "Failed: no case ran."
        doubt = f" Too noisy to decide: {_count(counts[UNDECIDED])}." * bool(counts[UNDECIDED])
        for verdict, code in ((SLOWER, REGRESSION), (FASTER, PASSED)):
            found = [
                _count(n, x)
                for n, x in ((counts[verdict], "case"), (groups[verdict], "group"))
                if n
            ]
            if found:
                return code, f"{verdict.capitalize()}: {' and '.join(found)}.{doubt}"
        return PASSED, f"No regression was found.{doubt}"

    def as_json(self) -> dict[str, Any]:
        comparison, (code, conclusion) = self.comparison, self.conclusion()
        base, head = (
            {"name": x, "commit": y} for x, y in zip(self.names, self.commits, strict=True)
        )
        return {
            "format": FORMAT,
            "base": base,
            "head": head | {"tip": self.tip},
            "machine": self.machine,
            "factor": comparison.rules.factor,
            "group_factor": comparison.group_factor,
            "confidence": CONFIDENCE,
            "seconds": round(self.seconds, 1),
            "exit_code": code,
            "conclusion": conclusion,
            "errors": self.errors,
            "warnings": self.warnings,
            "groups": [_group(x) for x in sorted(comparison.groups, key=_badness)],
            "cases": [_case(x) for x in sorted(comparison.trials, key=_badness)],
        }


def _badness(judged: Trial | Group) -> tuple[int, float]:
    ratio = judged.estimate.ratio if judged.estimate else 1
    return WORST_FIRST.index(judged.verdict), ratio if judged.verdict == FASTER else -ratio


def _ratio(found: Estimate | None) -> dict[str, Any]:
    is_bounded = found and found.high < math.inf
    return {"ratio": found and found.ratio, "interval": found[1:] if found and is_bounded else None}


def _group(group: Group) -> dict[str, Any]:
    fields = {"name": group.name, "family": group.members[0].family, "cases": len(group.members)}
    return fields | {"verdict": group.verdict, **_ratio(group.estimate)}


def _case(trial: Trial) -> dict[str, Any]:
    sides = {}
    for name, value, error in zip(("before", "after"), trial.values, trial.errors, strict=True):
        throughput = rate(trial.work, value) if trial.work and value else None
        sides[name] = {"value": value, "throughput": throughput, "error": error or None}
    return {
        "family": trial.family,
        "benchmark": trial.benchmark["name"],
        "parameters": dict(zip(trial.benchmark["param_names"], trial.point, strict=True)),
        "label": trial.label,
        "pattern": trial.pattern,
        "verdict": trial.verdict,
        "in_some_calls": trial.in_some_calls,
        **_ratio(trial.estimate),
        "unit": trial.benchmark["unit"],
        "throughput_unit": trial.work and RATE_UNITS[trial.work["unit"]],
        **sides,
        "ratios": [round(math.exp(x), 4) for x in trial.logs],
    }


def _count(number: int, noun: str = "case") -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
