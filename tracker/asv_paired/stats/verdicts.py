"""The verdicts, and the intervals behind them. An observation is the log of one run's ratio."""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

SLOWER, FASTER, UNCHANGED, UNDECIDED = "slower", "faster", "unchanged", "undecided"
# The reasons for an undecided verdict, from the most harmless to the worst.
NOT_SLOWER, UNCLEAR, WIDE, UNCONFIRMED = "not slower", "unclear", "wide", "unconfirmed"

CONFIDENCE = 0.9
# Half the width of that interval, in standard errors, if the variance is known.
HALF_WIDTH = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
# The chance that identical code is called slower or faster anywhere in a whole comparison.
FALSE_ALARM = 0.05
# The evidence is tested after each paired run. These correlated tests count as about this many.
LOOKS = 5
MIN_TO_CLEAR, MIN_TO_FLAG = 3, 6
TRIMMED = 0.2
# Added to the spread, so that a few lucky paired runs cannot claim to be exact.
MIN_SPREAD = 0.01


class Estimate(NamedTuple):
    ratio: float
    low: float
    high: float

    def turned(self, sign: int) -> "Estimate":
        """The reciprocal of this estimate if `sign` is -1, or else the estimate itself."""
        if sign > 0:
            return self
        return Estimate(1 / self.ratio, 1 / self.high, 1 / self.low if self.low else math.inf)


def trimmed(logs: Sequence[float]) -> tuple[float, float, int]:
    """The trimmed mean, the winsorized sum of squares, and the number of values that are kept."""
    cut = int(TRIMMED * len(logs))
    kept = sorted(logs)[cut : len(logs) - cut]
    winsorized = kept + [kept[0], kept[-1]] * cut
    mean = sum(winsorized) / len(winsorized)
    return sum(kept) / len(kept), sum([(x - mean) ** 2 for x in winsorized]), len(kept)


def estimate(logs: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """The trimmed mean, with Tukey and McLaughlin's interval: one spoilt run moves neither."""
    return _estimate(tuple(logs), confidence)


@functools.lru_cache(maxsize=10_000)  # Each round judges all cases, and most have no new run.
def _estimate(logs: tuple[float, ...], confidence: float) -> Estimate:
    centre, squares, count = trimmed(logs)
    if count < 2:
        return Estimate(math.exp(centre), 0, math.inf)
    freedom = count - 1
    half = student(confidence, freedom) * math.sqrt((squares + MIN_SPREAD**2) / (count * freedom))
    return Estimate(*(math.exp(min(centre + x, 700)) for x in (0, -half, half)))


def strict_confidence(questions: int) -> float:
    """The confidence needed to flag a change when this many cases and groups are judged."""
    return 1 - FALSE_ALARM / (LOOKS * questions)


@functools.cache
def student(confidence: float, freedom: int) -> float:
    """The two-sided critical value of Student's t distribution."""
    # The import takes 0.3 s, which a command that needs no interval should not pay.
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, (1 - confidence) / 2))
