"""From a case's stored values and its links to what is plotted."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..stats.levels import Level
from ..stats.shifts import MEDIAN_DEVIATION
from ..store.results import Outcome

# Until a case has a history of its own, two runs of the same code are taken to differ by this
# much at the median: in a time, and in any other unit. That weighs as much as a few real pairs.
USUAL_DIFFERENCES = {True: 0.1, False: 0.01}
PRIOR_PAIRS = 3
MIN_SPREAD = 0.002


class Scale(NamedTuple):
    """Changes are judged in logarithms; or, where some value is 0 or less, in this unit.

    A higher position is always worse, so `sign` is -1 where a higher value is better.
    """

    unit: float | None = None
    sign: int = 1

    @classmethod
    def of(cls, values: Sequence[float], sign: int) -> "Scale":
        if min(values, default=1) > 0:
            return cls(None, sign)
        return cls(statistics.fmean(map(abs, values)) or 1, sign)

    def position(self, value: float) -> float:
        return self.sign * (value / self.unit if self.unit else math.log(value))

    def value(self, position: float) -> float:
        turned = self.sign * position or 0.0  # Never -0.
        return turned * self.unit if self.unit else math.exp(turned)


class Fitted(NamedTuple):
    """Each list has an entry for each commit."""

    outcomes: list[Outcome]  # with its level in place of each value that has links
    errors: list[float | None]  # the standard error, on the scale
    levels: list[Level | None]
    component: str | None  # the one with the most commits
    scale: Scale
    spread: float  # of a stored value, between runs of the same code


def fit_case(
    raw: Sequence[Outcome],
    nodes: Sequence[str],
    levels: Mapping[str, Level],
    is_time: bool,
    sign: int = 1,
) -> Fitted:
    """Links give each connected component its shape. Its stored values pin it to seconds."""
    values = {place: x for place, x in enumerate(raw) if isinstance(x, float)}
    scale = Scale.of(list(values.values()), sign)
    positions = {place: scale.position(value) for place, value in values.items()}
    spread = _spread(list(positions.values()), is_time)
    components = defaultdict(list)
    for place in values if is_time and not scale.unit else ():
        if level := levels.get(nodes[place]):
            components[level.component].append((place, level))
    # A link to a commit that is not plotted, as after a rebase, says nothing on its own.
    linked = {name: members for name, members in components.items() if len(members) > 1}
    main = max(reversed(linked), key=lambda name: len(linked[name]), default=None)
    errors = [spread if place in values else None for place in range(len(raw))]
    fitted = Fitted(list(raw), errors, [None] * len(raw), main, scale, spread)
    for name, members in linked.items():
        offset = statistics.median([positions[place] - level.log for place, level in members])
        loose = 0 if name == main else spread**2 / len(members)
        for place, level in members:
            fitted.outcomes[place], fitted.levels[place] = math.exp(level.log + offset), level
            errors[place] = math.sqrt(level.own_variance + level.inherited_variance + loose)
    return fitted


def is_spread_measured(fitted: Fitted, is_time: bool) -> bool:
    """Otherwise it is mostly the usual difference, and no interval may be shown from it."""
    pairs = sum(isinstance(x, float) for x in fitted.outcomes) - 1
    return pairs > PRIOR_PAIRS and fitted.spread != _spread([], is_time)


def _spread(positions: Sequence[float], is_time: bool) -> float:
    """From the differences between neighbours, of which a real change is only one.

    Where every commit is a change, the differences between those differences are the smaller.
    """
    differences = [after - before for before, after in itertools.pairwise(positions)]
    bends = [(y - x) / math.sqrt(3) for x, y in itertools.pairwise(differences)]
    prior = [USUAL_DIFFERENCES[is_time]] * PRIOR_PAIRS
    typical = min(statistics.median([*map(abs, x), *prior]) for x in (differences, bends))
    return max(typical / (MEDIAN_DEVIATION * math.sqrt(2)), MIN_SPREAD)
