"""The one place that decides what the paired runs of a case, or of a group, amount to."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .trials import ACCEPTED, Trial
from .verdicts import (
    CONFIDENCE,
    FASTER,
    MIN_TO_CLEAR,
    MIN_TO_FLAG,
    NOT_SLOWER,
    SLOWER,
    UNCHANGED,
    UNCLEAR,
    UNCONFIRMED,
    UNDECIDED,
    WIDE,
    estimate,
)

# An undecided interval that reaches this ratio may hide a slowdown that nobody would let pass.
WIDE_RATIO = 1.5
# A case with an accepted slowdown counts as unchanged if it is slower by less than this.
MIN_ACCEPTED = 0.03


class Judgement(NamedTuple):
    verdict: str
    doubt: str = ""  # why the verdict is undecided; empty for any other verdict
    in_some_calls: bool = False


class Criteria(NamedTuple):
    """A change counts beyond `factor`, if it differs from none with the confidence `strict`."""

    factor: float
    strict: float
    use_statistics: bool = True
    looks_for_stalls: bool = True


def judge_case(trial: Trial[Any], criteria: Criteria, of_groups: Collection[str] = ()) -> Judgement:
    """`of_groups` has the verdicts of the groups that the case belongs to."""
    limit = math.log(criteria.factor)
    typical, overall = trial.excess(overall=False), trial.excess(overall=True)
    # If the case's group has changed the same way, do not correct for multiple comparisons.
    direction = SLOWER if estimate(typical).ratio > 1 else FASTER
    is_expected = direction in of_groups
    found = weigh(typical, criteria._replace(strict=CONFIDENCE) if is_expected else criteria)
    if found.verdict == UNCHANGED and is_expected and len(typical) < MIN_TO_FLAG:
        found = Judgement(UNDECIDED, UNCLEAR if direction == SLOWER else NOT_SLOWER)
    # The middle slices miss a rare stall. The mean shows it, but is noisy, so it comes second.
    is_cleared = found.verdict in (UNCHANGED, FASTER) or found.doubt == NOT_SLOWER
    stalls = criteria.looks_for_stalls and is_cleared and sorted(overall)[len(overall) // 4] > limit
    if stalls:
        found = weigh(overall, criteria)
    if found.verdict == UNCHANGED and trial.allowed:
        stalls |= trial.excused(True) - trial.excused(False) > limit
        found = Judgement(ACCEPTED) if trial.excused(stalls) > MIN_ACCEPTED else found
    if found.verdict == UNDECIDED and trial.allowed and len(typical) >= MIN_TO_CLEAR:
        # However wide the interval is, it may lie within what is accepted.
        both = [estimate(trial.observations(x)) for x in (False, True)]
        if all(x.low > 1 and x.high <= criteria.factor * math.exp(trial.allowed) for x in both):
            found = Judgement(ACCEPTED)
    return found._replace(in_some_calls=stalls)


def weigh(logs: Sequence[float], criteria: Criteria) -> Judgement:
    """Judge one series of log ratios. A case has two such series, and a group has one."""
    if not logs:
        return Judgement(UNDECIDED, UNCLEAR)
    factor, (ratio, low, high) = criteria.factor, estimate(logs)
    change = SLOWER if ratio > factor else FASTER if ratio < 1 / factor else UNCHANGED
    if not criteria.use_statistics:
        return Judgement(change)
    if change != UNCHANGED and len(logs) >= MIN_TO_FLAG:
        # An undecided case is tested up to 55 times. Each test allows a smaller chance of a false
        # alarm, so that the chances add up to LOOKS times that of the first.
        sure = estimate(logs, 1 - (1 - criteria.strict) * (MIN_TO_FLAG / len(logs)) ** 2.3)
        if sure.low > 1 or sure.high < 1:
            return Judgement(change)
    if len(logs) >= MIN_TO_CLEAR and high <= factor:
        return Judgement(UNCHANGED) if low >= 1 / factor else Judgement(UNDECIDED, NOT_SLOWER)
    if change == SLOWER:
        return Judgement(UNDECIDED, UNCONFIRMED)
    return Judgement(UNDECIDED, WIDE if high >= WIDE_RATIO else UNCLEAR)
