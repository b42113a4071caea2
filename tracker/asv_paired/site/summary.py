"""The figures of the overview."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import Any

from ..cases import DEFAULT_DEVICE
from ..history.changes import Change
from ..history.series import Series
from ..stats.verdicts import HALF_WIDTH
from ..store.results import FULL, kind_of


def families(series: Series, found: Sequence[Change]) -> list[dict[str, Any]]:
    changed = {member.track for change in found for member in change.members}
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
        rows.append(
            row | {"counts": counts, "gain": gain, "has_changed": not changed.isdisjoint(alike)}
        )
    return rows


def unlinked(series: Series) -> int:
    """The number of commits that have times and no link, where they could have one."""
    timed = [track for track in series.tracks if track.case.is_time]
    if len(series.commits) < 2 or series.results[-1].mode != FULL:
        return 0
    places = range(len(series.commits))
    bare = (x for x in places if not any(track.fitted.levels[x] for track in timed))
    return sum(any(isinstance(track.raw[x], float) for track in timed) for x in bare)


def changes(series: Series, found: Sequence[Change]) -> list[dict[str, Any]]:
    """By their range of commits, newest first."""
    by_range = defaultdict(list)
    for change in reversed(found):
        by_range[change.start, change.end, change.is_creep].append(change)
    sections = []
    for (start, end, is_creep), alike in by_range.items():
        members = sorted((x for change in alike for x in change.members), key=lambda x: x.size)
        sections.append(
            {
                "commit": series.commits[end],
                "earlier": series.commits[start],
                "is_exact": series.is_one_commit(start, end),
                "is_creep": is_creep,
                "lacks_links": any(
                    not x.is_linked and x.members[0].track.case.is_time for x in alike
                ),
                "groups": [_group(change) for change in alike if change.group],
                "accepted": list(dict.fromkeys(x for member in members for x in member.accepted)),
                "regressions": [member for member in reversed(members) if member.size > 0],
                "gains": [member for member in members if member.size < 0],
            }
        )
    return sections


def _group(change: Change) -> dict[str, Any]:
    ratio, low, high = (
        math.exp(abs(change.size) + x * HALF_WIDTH * change.error) for x in (0, -1, 1)
    )
    word = "slower" if change.size > 0 else "faster"
    return {"name": change.group, "word": word, "ratio": ratio, "low": low, "high": high}


def mean(values: Iterable[float]) -> float | None:
    found = list(values)
    return geometric_mean(found) if found else None
