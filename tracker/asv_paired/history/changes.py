"""What the detector is given, and what it finds."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ..accepted import Acceptance
from .series import Track

OPEN, ACCEPTED, RECOVERED, GAIN = "open", "accepted", "recovered", "gain"
UNCONFIRMED = "unconfirmed"


class Watch(NamedTuple):
    """What the configuration says of one case."""

    first_place: int = 0
    threshold: float | None = None  # the least change that counts, as a logarithm


@dataclass(eq=False)
class Member:
    track: Track
    before: float
    after: float
    size: float  # on the track's scale, and above 0 where it is worse
    is_recovered: bool = False
    accepted: list[Acceptance] = field(default_factory=list)
    repaired: float = 0  # the part of a loss that later gains have won back
    is_confirmed: bool = True  # False while a few runs on another kind of machine could explain it

    @property
    def is_open(self) -> bool:
        return self.state == OPEN

    @property
    def state(self) -> str:
        if self.accepted:
            return ACCEPTED
        if not self.is_confirmed:
            return UNCONFIRMED
        if self.size < 0:
            return GAIN
        return RECOVERED if self.is_recovered else OPEN

    @property
    def current_size(self) -> float:
        """The change's size. For an open regression, only the unrepaired part counts."""
        return self.size - self.repaired if self.is_open else self.size

    @property
    def speed(self) -> float | None:
        return None if self.track.fitted.scale.unit else math.exp(-self.size)

    @property
    def current_speed(self) -> float | None:
        return self.speed and math.exp(-self.current_size)


@dataclass(eq=False)
class Change:
    start: int  # the position of the last commit at the old level
    end: int  # the position of the first commit at the new level
    size: float
    error: float
    is_creep: bool
    is_linked: bool
    group: str  # empty for a single case
    members: list[Member]
    is_of_surroundings: bool = False  # The stored times show it, and the links do not.


# The changes of one case, oldest first.
Own: TypeAlias = Sequence[tuple[Change, Member]]


def by_track(changes: Sequence[Change]) -> Mapping[Track, Own]:
    """A track without changes has an empty entry."""
    found = defaultdict(list)
    for change in changes:
        for member in change.members:
            found[member.track].append((change, member))
    return found
