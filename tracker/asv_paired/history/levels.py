"""From a case's stored values and its links to what is plotted."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..stats.levels import Level
from ..store.results import Outcome
from ..surroundings import Surroundings
from .unexplained import Step, offsets_and_steps
from .unlinked import PRIOR_PAIRS, spread_of


class Scale(NamedTuple):
    """The scale for changes: logarithms, or multiples of `unit` if any value is 0 or less.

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
    """One case's fitted history. Each list has an entry for each commit."""

    outcomes: list[Outcome]  # with its level in place of each value that has links
    errors: list[float | None]  # the standard error, on the scale
    levels: list[Level | None]
    component: str | None  # the connected component of links that has the most commits
    scale: Scale
    spread: float  # a stored value's standard deviation between runs of the same code
    steps: dict[str, list[Step]]  # those that the links do not explain, by component


def fit_case(
    raw: Sequence[Outcome],
    nodes: Sequence[str],
    levels: Mapping[str, Level],
    is_time: bool,
    sign: int = 1,
    surroundings_at: Callable[[int], Surroundings] = lambda place: Surroundings(),
) -> Fitted:
    """Fit one case. Links give the levels' ratios, and stored values convert them to seconds.

    The conversion factor changes at each lasting step that the links do not explain.
    """
    values = {place: x for place, x in enumerate(raw) if isinstance(x, float)}
    scale = Scale.of(list(values.values()), sign)
    positions = {place: scale.position(value) for place, value in values.items()}
    spread = spread_of(list(positions.values()), is_time)
    components = defaultdict(list)
    for place in values if is_time and not scale.unit else ():
        if level := levels.get(nodes[place]):
            components[level.component].append((place, level))
    # A link to a commit that is not plotted, as after a rebase, says nothing on its own.
    linked = {name: members for name, members in components.items() if len(members) > 1}
    main = max(reversed(linked), key=lambda name: len(linked[name]), default=None)
    errors = [spread if place in values else None for place in range(len(raw))]
    fitted = Fitted(list(raw), errors, [None] * len(raw), main, scale, spread, {})
    for name, members in linked.items():
        ratios = {place: positions[place] - level.log for place, level in members}
        offsets, fitted.steps[name] = offsets_and_steps(ratios, surroundings_at)
        loose = 0 if name == main else spread**2 / len(members)
        for place, level in members:
            fitted.outcomes[place] = math.exp(level.log + offsets[place])
            fitted.levels[place] = level
            errors[place] = math.sqrt(level.own_variance + level.inherited_variance + loose)
    return fitted


def is_spread_measured(fitted: Fitted, is_time: bool) -> bool:
    """Whether the spread comes from data. If it is mostly the prior, show no interval."""
    pairs = sum(isinstance(x, float) for x in fitted.outcomes) - 1
    return pairs > PRIOR_PAIRS and fitted.spread != spread_of([], is_time)
