"""Where a noisy curve moves for good: in one step, or by a creep over several points.

1. The points are merged into plateaus, wherever noise can explain their difference.
2. A large jump between two plateaus is a step, unless a ramp fits clearly better.
3. With the steps taken out, each rise or fall that adds up to the threshold is a creep.
"""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# The least changes that count, as in the gate.
CASE_THRESHOLD, GROUP_THRESHOLD = math.log(1.1), math.log(1.05)
# In standard errors: the difference that keeps two plateaus apart, and that proposes a new one.
SURE, NEW_PLATEAU = 4.5, 2.5
# A ramp replaces a step if it lowers the weighted sum of squares by this much.
RAMP_GAIN = 8
MIN_PLATEAU = 4
# The points on either side that a fit takes in.
FLANK = 30
# In a short history, real steps can look like scatter. So scatter may multiply an error by at most
# the number of points over this.
POINTS_FOR_SCATTER = 10
MEDIAN_DEVIATION = 0.6745


class Point(NamedTuple):
    value: float
    variance: float
    # An error that neighbours share. Between two points, only its difference counts.
    inherited_variance: float = 0


class Shift(NamedTuple):
    start: int  # the last point at the old value
    end: int  # the first point at the new value
    size: float
    error: float


class _Ramp(NamedTuple):
    misfit: float
    start: int
    end: int
    size: float


def find_shifts(points: Sequence[Point], threshold: float, floor: float) -> list[Shift]:
    """`floor` is the error of a difference that no number of points averages away."""
    values = [point.value for point in points]
    if len(points) < 2 or max(values) - min(values) < threshold:
        return []
    weights = _weights(points, threshold)
    inherited = [point.inherited_variance for point in points]
    curve = _Curve(values, weights, inherited, floor)
    bounds = curve.plateaus()
    steps = list(_steps(curve, bounds, threshold))
    if len(bounds) - 2 == len(steps):
        return steps
    if steps:
        jumps = {step.end: step.size for step in steps}
        taken = itertools.accumulate(jumps.get(place, 0) for place in range(len(values)))
        rest = [value - part for value, part in zip(values, taken, strict=True)]
        curve = _Curve(rest, weights, inherited, floor)
    creeps = []
    for creep in _creeps(curve, bounds, threshold):
        parts = [step for step in steps if _is_part_of(step, creep, threshold)]
        steps = [step for step in steps if step not in parts]
        starts, ends, sizes, _ = zip(creep, *parts, strict=True)
        creeps.append(Shift(min(starts), max(ends), sum(sizes), creep.error))
    return sorted([*steps, *creeps])


def _is_part_of(step: Shift, creep: Shift, threshold: float) -> bool:
    """Noise can make the first or the last two moves of a creep look like one small step."""
    touches = step.start <= creep.end and creep.start <= step.end
    return touches and step.size * creep.size > 0 and abs(step.size) < 1.5 * threshold


def _weights(points: Sequence[Point], threshold: float) -> list[float]:
    """Inverse variances, lowered for a lone small spike and where the curve scatters more."""
    variances, bends = [point.variance for point in points], []
    for place, (left, middle, right) in enumerate(
        zip(points, points[1:], points[2:], strict=False)
    ):
        bend = middle.value - (left.value + right.value) / 2  # A trend has none.
        bends.append(bend**2 / (middle.variance + (left.variance + right.variance) / 4))
        if abs(left.value - right.value) < abs(bend) and threshold / 2 < abs(bend) < 2 * threshold:
            variances[place + 1] += bend**2
    scatter = statistics.median(bends) / MEDIAN_DEVIATION**2 if bends else 1
    scatter = min(scatter, (len(points) / POINTS_FOR_SCATTER) ** 2)
    return [1 / (variance * max(scatter, 1)) for variance in variances]


class _Curve:
    """Weighted points. Each range of them includes `low` and excludes `high`."""

    def __init__(
        self, values: list[float], weights: list[float], inherited: list[float], floor: float
    ) -> None:
        self._values, self._weights, self._floor = values, weights, floor
        self._weight_sums = [0, *itertools.accumulate(weights)]
        self._value_sums, self._inherited_sums = (
            [
                0,
                *itertools.accumulate(
                    x * weight for x, weight in zip(column, weights, strict=True)
                ),
            ]
            for column in (values, inherited)
        )

    def plateau(self, low: int, high: int) -> tuple[float, float, float]:
        """The weighted mean of a range, with its variance and its inherited variance."""
        weight = self._weight_sums[high] - self._weight_sums[low]
        value = self._value_sums[high] - self._value_sums[low]
        inherited = self._inherited_sums[high] - self._inherited_sums[low]
        return value / weight, 1 / weight, inherited / weight

    def difference(self, first: tuple[int, int], second: tuple[int, int]) -> tuple[float, float]:
        """The second range's mean minus the first's, and the standard error of that."""
        before, after = self.plateau(*first), self.plateau(*second)
        variance = before[1] + after[1] + abs(after[2] - before[2]) + self._floor**2
        return after[0] - before[0], math.sqrt(variance)

    def score(self, low: int, cut: int, high: int) -> float:
        size, error = self.difference((low, cut), (cut, high))
        return abs(size) / error

    def plateaus(self) -> list[int]:
        """The bounds of the plateaus, from 0 to the number of points."""
        bounds = [0]
        for place in range(1, len(self._values)):
            if self.score(bounds[-1], place, place + 1) > NEW_PLATEAU:
                bounds.append(place)
        bounds.append(len(self._values))
        # Merge the closest plateaus first, or a step's first point could join the old plateau.
        for limit in (1, 2, 3, SURE):
            ends, bounds = bounds[1:], [0]
            for end in ends:
                bounds.append(end)
                while len(bounds) > 2 and self.score(*bounds[-3:]) < limit:
                    del bounds[-2]
        return bounds

    def best_cut(self, low: int, high: int) -> int:
        def gain(cut: int) -> float:
            before, after = self.plateau(low, cut), self.plateau(cut, high)
            return (after[0] - before[0]) ** 2 / (before[1] + after[1])

        return max(range(low + 1, high), key=gain)

    def ramp(self, low: int, start: int, end: int, high: int) -> _Ramp:
        """The least-squares line that is flat up to `start`, and again from `end`."""
        mean, variance, _ = self.plateau(low, high)
        sum_x = sum_xx = sum_xy = sum_yy = 0.0
        for place in range(low, high):
            x = min(max((place - start) / (end - start), 0), 1)
            y, weight = self._values[place] - mean, self._weights[place]
            sum_x += weight * x
            sum_xx += weight * x * x
            sum_xy += weight * x * y
            sum_yy += weight * y * y
        size = sum_xy / (sum_xx - sum_x**2 * variance)
        return _Ramp(sum_yy - size * sum_xy, start, end, size)

    def best_ramp(self, low: int, start: int, end: int, high: int) -> _Ramp:
        """Moves the two ends for as long as that improves the fit."""
        best = self.ramp(low, start, end, high)
        for stride in (64, 16, 4, 1):
            while True:
                moves = itertools.product((-stride, 0, stride), repeat=2)
                ends = ((best.start + x, best.end + y) for x, y in moves)
                ramps = (self.ramp(low, x, y, high) for x, y in ends if low <= x < y < high)
                if (better := min(ramps)).misfit >= best.misfit:
                    break
                best = better
        return best


def _steps(curve: _Curve, bounds: list[int], threshold: float) -> Iterator[Shift]:
    """Yield the steps, and move each large jump in `bounds` to where it fits best."""
    for place in range(1, len(bounds) - 1):
        low, cut, high = bounds[place - 1 : place + 2]
        if abs(curve.difference((low, cut), (cut, high))[0]) < 0.75 * threshold:
            continue
        bounds[place] = cut = curve.best_cut(low, high)
        low, high = max(low, cut - FLANK), min(high, cut + FLANK)
        size, error = curve.difference((low, cut), (cut, high))
        window = low, cut - 1, cut, high
        gain = curve.ramp(*window).misfit - curve.best_ramp(*window).misfit
        # A short plateau may be a piece of a creep, whose mean overstates the jump at its edge.
        jump, _ = curve.difference((cut - 1, cut), (cut, cut + 1))
        is_sudden = abs(jump) >= threshold or min(cut - low, high - cut) >= MIN_PLATEAU
        if abs(size) >= threshold and gain < RAMP_GAIN and is_sudden:
            yield Shift(cut - 1, cut, size, error)


def _creeps(curve: _Curve, bounds: list[int], threshold: float) -> Iterator[Shift]:
    ranges = list(itertools.pairwise(bounds))
    means = [curve.plateau(*points)[0] for points in ranges]
    for first, last in _legs(means, 0.75 * threshold):
        (low, start), (end, high) = ranges[first], ranges[last]
        size, error = curve.difference(ranges[first], ranges[last])
        # A plateau at either end may hold a part of a slow creep.
        flank = max(FLANK, end - start)
        ramp = curve.best_ramp(max(low, start - flank), start - 1, end, min(high, end + flank))
        if abs(size) > SURE * error and math.copysign(1, size) * ramp.size >= threshold:
            yield Shift(ramp.start, ramp.end, ramp.size, error)


def _legs(values: Sequence[float], threshold: float) -> Iterator[tuple[int, int]]:
    """Yield the ends of each rise or fall that exceeds the threshold."""
    start = direction = 0
    extreme = dict.fromkeys((1, -1), 0)  # where the highest and lowest values since `start` lie
    for place, value in enumerate(values):
        for sign in (1, -1):
            extreme[sign] = place if sign * (value - values[extreme[sign]]) > 0 else extreme[sign]
        for sign in (-direction,) if direction else (1, -1):
            if sign * (value - values[turn := extreme[-sign]]) > threshold:
                if direction:
                    yield start, turn
                start, direction, extreme[sign] = turn, sign, place
                break
    if direction:
        yield start, extreme[direction]
