"""Where a curve of stored values moves for good. asv proposes the steps, and noise vetoes them.

Hosted runners are a mix of processors, so a curve can jump between several bands, and stay on one
for a dozen commits. A step therefore stands only if one of three things holds:

- It is far larger than the distances of nearby points from their running median, and the curve
  does not make such jumps all the time.
- Over many commits on either side, the values after it outrank those before it.
- The curve is short, the step is large and has lasted, and only spikes come near the other side.
"""

import functools
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import asv_compat
from ..stats.shifts import FLANK, MEDIAN_DEVIATION, SURE

# The points on either side whose ranks are compared. Many streaks of one processor fit in these.
RANKED = 100
# A plateau of up to this many points, after which the curve turns back, counts as noise.
STREAK = 3
# The noise near a step is judged by the distance that this share of the points stays within.
WITHIN = 0.95
# The share of that noise which neighbours have in common, and which no mean of them removes.
COMMON = 0.7
# A difference between neighbours of JUMP times a step counts as a jump. A curve with more than
# FEW_JUMPS of them, which is three spikes, is too jumpy to judge a step by its size.
JUMP, FEW_JUMPS = 1 / 3, 6
# A step of LARGE needs no rank test if it has LONG points before it and twice as many after.
LARGE, LONG = math.log(1.2), 10
# Until a case has a history of its own, two runs of the same code are taken to differ by this
# much at the median: in a time, and in any other unit. That weighs as much as a few real pairs.
USUAL_DIFFERENCES = {True: 0.1, False: 0.01}
PRIOR_PAIRS = 3
MIN_SPREAD = 0.002

# The positions of a plateau's points, without lone spikes.
Plateau = list[int]


class Move(NamedTuple):
    start: int  # the last point at the old level
    end: int  # the first point at the new level
    before: float
    size: float
    error: float
    is_creep: bool
    left: float  # the least that a later plateau lies above the old level


def find_moves(values: Sequence[float], spread: float, threshold: float) -> list[Move]:
    """`spread` is the standard deviation of a value, as the differences of neighbours give it."""
    if len(values) < 2 or max(values) - min(values) < threshold:
        return []
    moves = _settled(values, spread).moves(threshold)
    return [move for move in moves if abs(move.size) >= threshold]


def plateaus(values: Sequence[float], spread: float) -> list[Plateau]:
    return _settled(values, spread).plateaus


def spread_of(positions: Sequence[float], is_time: bool) -> float:
    """Estimate the noise from differences between neighbours, since a step affects only one.

    If every commit is a change, the second differences are smaller, and are used instead.
    """
    differences = [after - before for before, after in itertools.pairwise(positions)]
    bends = [(y - x) / math.sqrt(3) for x, y in itertools.pairwise(differences)]
    prior = [USUAL_DIFFERENCES[is_time]] * PRIOR_PAIRS
    typical = min(statistics.median([*map(abs, x), *prior]) for x in (differences, bends))
    return max(typical / (MEDIAN_DEVIATION * math.sqrt(2)), MIN_SPREAD)


def gap(earlier: Sequence[float], later: Sequence[float], strays: float) -> float:
    """The lowest later value minus the highest earlier one, ignoring the share `strays` of each."""
    return (
        sorted(later)[int(strays * len(later))] - sorted(earlier)[-1 - int(strays * len(earlier))]
    )


def _settled(values: Sequence[float], spread: float) -> "_Curve":
    # Schwarz's criterion: a step has two parameters, its position and its size.
    ends = asv_compat.plateau_ends(values, 2 * spread * math.log(len(values)))
    curve = _Curve(values, spread, [list(range(*x)) for x in itertools.pairwise([0, *ends])])
    curve.drop_spikes()
    # Ranks reach across other steps at first, while the plateaus are still too short to tell.
    for reaches_across in (True, False):
        while curve.merge_weakest(reaches_across):
            pass
    return curve


class _Curve:
    def __init__(self, values: Sequence[float], spread: float, plateaus: list[Plateau]) -> None:
        self._values, self._spread, self.plateaus = values, spread, plateaus
        # A running median follows every staircase, so what it leaves is noise and not steps.
        reaches = (min(STREAK, place, len(values) - 1 - place) for place in range(len(values)))
        self._distances = [
            abs(values[place] - sorted(values[place - reach : place + reach + 1])[reach])
            for place, reach in enumerate(reaches)
        ]

    def drop_spikes(self) -> None:
        """Drop each one-point plateau that lies above both its neighbours, or below both."""
        levels = list(map(self._level, self.plateaus))
        for place in reversed(range(1, len(levels) - 1)):
            before, own, after = levels[place - 1 : place + 2]
            if len(self.plateaus[place]) == 1 and (own - before) * (own - after) > 0:
                del self.plateaus[place]

    def merge_weakest(self, reaches_across: bool) -> bool:
        """Remove each step that scores below SURE and below its neighbours.

        Return whether any step was removed.
        """
        pairs = itertools.pairwise(self.plateaus)
        scores = [math.inf, *(self._score(*pair, reaches_across) for pair in pairs)]
        merged: list[Plateau] = []
        for place, plateau in enumerate(self.plateaus):
            score, following = scores[place], min(scores[place + 1 : place + 2], default=math.inf)
            if score < SURE and score < scores[place - 1] and score <= following:
                merged[-1] += plateau
            else:
                merged.append(plateau)
        has_merged, self.plateaus = len(merged) < len(self.plateaus), merged
        return has_merged

    def moves(self, threshold: float) -> Iterator[Move]:
        """Each large step; and each run of small steps in one direction, as a creep."""
        plateaus = self.plateaus
        sizes = [self._step(*pair)[0] for pair in itertools.pairwise(plateaus)]
        # A long plateau may drift, so its end counts as well as its whole.
        lows = [min(self._level(x), self._level(x[-FLANK:])) for x in plateaus]
        # A gradual recovery has no plateau yet. It shows in a last value far below the others.
        newest = len(self._values) - 1
        drop = lows[-1] - self._values[newest]
        if (
            drop > SURE * self._spread_near(newest, newest)
            and self._jumps(newest, drop) <= FEW_JUMPS
        ):
            lows[-1] = self._values[newest]

        def kind(place: int) -> tuple[bool, int]:
            return sizes[place] > 0, place if abs(sizes[place]) >= threshold else -1

        for _, (first, *others) in itertools.groupby(range(len(sizes)), kind):
            last = max(others, default=first) + 1
            start, end = plateaus[first][-1], plateaus[last][0]
            before = self._level(plateaus[first][-FLANK:])
            size, error = self._step(plateaus[first], plateaus[last])
            yield Move(start, end, before, size, error, bool(others), min(lows[last:]) - before)

    def _level(self, places: Sequence[int]) -> float:
        return statistics.median([self._values[place] for place in places])

    def _step(self, before: Plateau, after: Plateau) -> tuple[float, float]:
        """The size of the step between two plateaus, and its standard error."""
        before, after = before[-FLANK:], after[:FLANK]
        # In a short history, a few spikes must not hide a step that has outlasted them.
        outlasted = min(len(before) - 1, len(after) - 1, STREAK)
        spread = self._spread_near(before[-1], after[0], outlasted)
        error = spread * math.sqrt(1 / len(before) + 1 / len(after) + COMMON**2)
        return self._level(after) - self._level(before), error

    def _spread_near(self, start: int, end: int, left_out: int = 0) -> float:
        near = sorted(self._distances[max(start + 1 - FLANK, 0) : end + FLANK])
        distance = near[min(int(WITHIN * (len(near) - 1)), len(near) - 1 - left_out)]
        return max(self._spread, distance / statistics.NormalDist().inv_cdf((1 + WITHIN) / 2))

    def _jumps(self, place: int, size: float) -> int:
        near = self._values[max(place - RANKED, 0) : place + RANKED]
        return sum(abs(y - x) > JUMP * abs(size) for x, y in itertools.pairwise(near))

    def _is_lasting(self, before: Plateau, after: Plateau, size: float) -> bool:
        """Whether a large step has lasted, in a curve too short and spiky for the rank test."""
        is_long = len(before) >= LONG and len(after) >= 2 * LONG
        if len(self._values) >= RANKED or abs(size) < LARGE or not is_long:
            return False
        earlier, later = self._values[: before[-1] + 1], self._values[after[0] :]
        return gap([x / size for x in earlier], [x / size for x in later], 0.25) > 0.5

    def _score(self, before: Plateau, after: Plateau, reaches_across: bool) -> float:
        """A step's significance in standard errors, by its size or by the rank test."""
        size, error = self._step(before, after)
        is_streak = self._jumps(after[0], size) > max(FEW_JUMPS, min(len(before), len(after)))
        by_size = 0 if is_streak else abs(size) / error
        if by_size >= SURE:
            return by_size
        if self._is_lasting(before, after, size):
            return SURE
        low, high = (0, len(self._values)) if reaches_across else (before[0], after[-1] + 1)
        earlier = self._values[max(before[-1] + 1 - RANKED, low) : before[-1] + 1]
        later = self._values[after[0] : min(after[0] + RANKED, high)]
        return max(by_size, math.copysign(1, size) * rank_score(tuple(earlier), tuple(later)))


@functools.lru_cache(maxsize=1000)  # Each pass over the plateaus asks again for most of them.
def rank_score(earlier: tuple[float, ...], later: tuple[float, ...]) -> float:
    """Wilcoxon's rank sum, in standard errors. It is above 0 where the later values are higher."""
    is_above, is_below = min(later) > max(earlier), max(later) < min(earlier)
    if is_above or is_below:
        # The normal approximation would never be sure of a few values, however far they stand out.
        orders = math.comb(len(earlier) + len(later), len(later))
        return statistics.NormalDist().inv_cdf(1 / orders) * (-1 if is_above else 1)
    from scipy import stats  # Only here, since its import takes most of a second.

    return float(stats.ranksums(later, earlier).statistic)
