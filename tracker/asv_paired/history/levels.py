"""From a case's stored values and its links to what is plotted."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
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


@dataclass
class Fitted:
    """One case's fitted history. Each list has an entry for each commit.

    Links give the levels' ratios, and stored values convert them to seconds. The conversion changes
    at each lasting step that the links do not explain. The search for those is slow, and linking
    needs only the ratios, so it waits until something asks for `outcomes` or `steps`.
    """

    raw: Sequence[Outcome]
    is_time: bool
    surroundings_at: Callable[[int], Surroundings]
    scale: Scale
    linked: dict[str, dict[int, Level]]  # by connected component of links, and then by commit

    @cached_property
    def component(self) -> str | None:
        """The one that has the most commits."""
        return max(reversed(self.linked), key=lambda name: len(self.linked[name]), default=None)

    @cached_property
    def levels(self) -> list[Level | None]:
        found = {place: x for members in self.linked.values() for place, x in members.items()}
        return list(map(found.get, range(len(self.raw))))

    @cached_property
    def spread(self) -> float:
        """A stored value's standard deviation between runs of the same code."""
        return spread_of(list(self._positions.values()), self.is_time)

    @property
    def is_spread_measured(self) -> bool:
        """Whether the spread comes from data. If it is mostly the prior, show no interval."""
        return len(self._positions) - 1 > PRIOR_PAIRS and self.spread != spread_of([], self.is_time)

    @cached_property
    def errors(self) -> list[float | None]:
        """The standard errors, on the scale."""
        errors = [self.spread if isinstance(x, float) else None for x in self.raw]
        for name, members in self.linked.items():
            loose = 0 if name == self.component else self.spread**2 / len(members)
            for place, level in members.items():
                errors[place] = math.sqrt(level.own_variance + level.inherited_variance + loose)
        return errors

    @property
    def outcomes(self) -> list[Outcome]:
        """With its level in place of each value that has links."""
        return self._converted[0]

    @property
    def steps(self) -> dict[str, list[Step]]:
        """Those that the links do not explain, by component."""
        return self._converted[1]

    @cached_property
    def _positions(self) -> dict[int, float]:
        return {x: self.scale.position(y) for x, y in enumerate(self.raw) if isinstance(y, float)}

    @cached_property
    def _converted(self) -> tuple[list[Outcome], dict[str, list[Step]]]:
        outcomes, steps = list(self.raw), {}
        for name, members in self.linked.items():
            ratios = {x: self._positions[x] - level.log for x, level in members.items()}
            offsets, steps[name] = offsets_and_steps(ratios, self.surroundings_at)
            for place, level in members.items():
                outcomes[place] = math.exp(level.log + offsets[place])
        return outcomes, steps


def fit_case(
    raw: Sequence[Outcome],
    nodes: Sequence[str],
    levels: Mapping[str, Level],
    is_time: bool,
    sign: int = 1,
    surroundings_at: Callable[[int], Surroundings] = lambda place: Surroundings(),
) -> Fitted:
    values = {place: x for place, x in enumerate(raw) if isinstance(x, float)}
    scale = Scale.of(list(values.values()), sign)
    components: dict[str, dict[int, Level]] = defaultdict(dict)
    for place in values if is_time and not scale.unit else ():
        if level := levels.get(nodes[place]):
            components[level.component][place] = level
    # A link to a commit that is not plotted, as after a rebase, says nothing on its own.
    linked = {name: members for name, members in components.items() if len(members) > 1}
    return Fitted(raw, is_time, surroundings_at, scale, linked)
