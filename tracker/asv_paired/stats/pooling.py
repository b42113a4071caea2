"""One curve for a group of cases, which shows a change that is too small for any one of them."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from .shifts import Point
from .trials import MIN_GROUP

# A case this far from the others has changed on its own, and does not move the group.
APART = 0.12


def pooled(curves: Sequence[Mapping[int, Point]], shared_error: float) -> dict[int, Point]:
    """Pool the cases' curves by position. `shared_error` is common to all cases of one link."""
    by_place = defaultdict(list)
    for member, curve in enumerate(curves):
        for place, point in curve.items():
            by_place[place].append((member, point))
    offsets: dict[int, float] = {}
    found: dict[int, Point] = {}
    for place, entries in sorted(by_place.items()):
        known = [(x, point.value - offsets[x]) for x, point in entries if x in offsets]
        # Skip a position at which a filtered run has measured under half of the group.
        if len(known if offsets else entries) < max(MIN_GROUP, len(offsets) / 2):
            continue
        centre = statistics.median_low([value for _, value in known] or [0])
        alike = {member: value for member, value in known if abs(value - centre) < APART}
        level = sum(alike.values()) / max(len(alike), 1)
        offsets |= {x: point.value - level for x, point in entries if x not in alike}
        count = len(entries)
        variance = sum([point.variance for _, point in entries]) / count**2
        inherited = sum([point.inherited_variance for _, point in entries]) / count**2
        found[place] = Point(level, variance + shared_error**2, inherited)
    return found
