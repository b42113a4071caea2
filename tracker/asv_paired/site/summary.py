"""The figures of the overview."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from ..cases import DEFAULT_DEVICE
from ..git import Commit
from ..store.results import kind_of
from ..history.series import Series, Track

MIN_CHANGE = 1.1
LATEST_COMMITS, MAX_GROUPS = 100, 8


@dataclass
class Change:
    track: Track
    earlier: Commit
    before: float
    after: float

    @property
    def speed(self) -> float | None:
        return self.before / self.after if min(self.before, self.after) > 0 else None

    @property
    def size(self) -> float:
        """From -1, the greatest gain, to 1."""
        return (self.after - self.before) / (abs(self.after) + abs(self.before))


def families(series: Series) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for track in series.tracks:
        groups[track.case.device, track.case.family].append(track)
    rows = []
    for (device, family), tracks in sorted(groups.items()):
        counts = Counter(kind_of(track.latest) for track in tracks)
        if device != DEFAULT_DEVICE and not (counts["measured"] or counts["failed"]):
            continue
        # A mean of times and sizes together would be neither.
        alike = [track for track in tracks if track.case.is_time] or tracks
        histories = [x.measured for x in alike if isinstance(x.latest, float)]
        ends = [(x[0][1], x[-1][1]) for x in histories if len(x) > 1]
        gain = mean(first / last for first, last in ends if min(first, last) > 0)
        has_devices = any("device" in track.case.axes for track in tracks)
        row = {"family": family, "device": device, "has_devices": has_devices}
        rows.append(row | {"counts": counts, "gain": gain})
    return rows


def changes(series: Series) -> list[dict[str, Any]]:
    """By commit, newest first. A case has changed if it passes the other side's upper quartile."""
    found = defaultdict(list)
    for track in series.tracks:
        for (i, before), (j, after) in itertools.pairwise(track.measured[-LATEST_COMMITS:]):
            quicker, slower = (i, after) if before < after else (j, before)
            bound = track.highs[quicker] or min(before, after)
            if slower - bound > (MIN_CHANGE - 1) * abs(bound):
                found[j].append(Change(track, series.commits[i], before, after))
    groups = []
    for place in sorted(found, reverse=True)[:MAX_GROUPS]:
        ranked = sorted(found[place], key=lambda x: x.size)
        commit, earlier = series.commits[place], ranked[0].earlier
        groups.append(
            {
                "commit": commit,
                "earlier": earlier,
                "is_exact": all(x.earlier.hash == commit.parent for x in ranked),
                "regressions": [x for x in reversed(ranked) if x.after > x.before],
                "gains": [x for x in ranked if x.after < x.before],
            }
        )
    return groups


def mean(values: Iterable[float]) -> float | None:
    found = list(values)
    return geometric_mean(found) if found else None
