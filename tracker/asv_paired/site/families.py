"""The overview's row for each family: how far it has moved since its baseline, and its trend."""

import bisect
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ..cases import DEFAULT_DEVICE, Case
from ..history.changes import Change, Own, by_track
from ..history.series import Series, Track
from ..store.results import has_run, kind_of

# Detected changes that add up to less, over the whole family, read as no change.
MIN_NET_CHANGE = 0.01
TREND_POINTS = 100
# A trend line is at least this high, so that noise of a percent looks flat.
MIN_TREND_SPAN = math.log(1.25)


@dataclass
class Family:
    name: str
    device: str
    tracks: list[Track]
    regressed: int  # the cases with an open regression
    # The cases that have a value both at the baseline and later, and that commit's place.
    basis: Sequence[Track] = ()
    baseline: int | None = None
    speed: float | None = None
    has_changed: bool = False
    # Points from 0 to 1, where up is worse.
    trend: Sequence[tuple[float, float]] = ()

    @property
    def counts(self) -> Counter[str]:
        return Counter(kind_of(track.latest) for track in self.tracks)

    @property
    def by_age(self) -> list[Track]:
        """The cases that have run, by the commit of their latest outcome."""
        ran = (x for x in self.tracks if has_run(x.latest))
        return sorted(ran, key=lambda track: track.latest_place or 0)

    @property
    def example(self) -> Case | None:
        """A case whose words for a change suit all of the basis."""
        is_alike = len({track.case.sign for track in self.basis}) == 1
        return self.basis[0].case if is_alike else None

    @property
    def is_linked(self) -> bool:
        times = (track for track in self.basis if track.case.is_time)
        return all(
            x.fitted.levels[y] for x in times for y in (self.baseline or 0, x.measured[-1][0])
        )


def families(series: Series, changes: Sequence[Change]) -> list[Family]:
    groups, moves = defaultdict(list), by_track(changes)
    for track in series.tracks:
        groups[track.case.device, track.case.family].append(track)
    rows = []
    for (device, name), tracks in sorted(groups.items()):
        regressed = sum(any(member.is_open for _, member in moves[x]) for x in tracks)
        row = Family(name, device, tracks, regressed)
        if device == DEFAULT_DEVICE or row.counts["measured"] or row.counts["failed"] or regressed:
            _hold_against_baseline(row, series.on_branch, moves)
            rows.append(row)
    return rows


def _hold_against_baseline(row: Family, branch: Sequence[int], moves: Mapping[Track, Own]) -> None:
    """The baseline is the first commit that has half of the cases with a history."""
    # A mean of times and sizes together would be neither.
    alike = [track for track in row.tracks if track.case.is_time] or row.tracks
    current = [x for x in alike if isinstance(x.latest, float) and not x.fitted.scale.unit]
    if not (followed := [track for track in current if len(track.measured) > 1]):
        return
    counts = Counter(place for track in followed for place, _ in track.measured[:-1])
    enough = min(len(followed) / 2, max(counts.values()))
    row.baseline = baseline = min(place for place, count in counts.items() if count >= enough)
    row.basis = [x for x in followed if baseline in dict(x.measured[:-1])]

    def log_ratio(track: Track, place: int) -> float:
        """A case keeps its value through the commits that have not measured it."""
        _, value = track.measured[bisect.bisect(track.measured, (place, math.inf)) - 1]
        return track.case.sign * math.log(value / track.value(baseline))

    first, last = branch.index(baseline), len(branch) - 1
    steps = sorted({*range(first, last, math.ceil((last - first) / TREND_POINTS)), last})
    logs = [fmean(log_ratio(track, branch[step]) for track in row.basis) for step in steps]
    sizes = (y.size for track in row.basis for x, y in moves[track] if x.end > baseline)
    net = sum(sizes) / len(row.basis)
    row.speed = math.exp(-logs[-1])
    row.has_changed = min(abs(net), abs(logs[-1])) >= MIN_NET_CHANGE and net * logs[-1] > 0
    middle, span = (max(logs) + min(logs)) / 2, max(max(logs) - min(logs), MIN_TREND_SPAN)
    row.trend = [(x / last, 0.5 + (y - middle) / span) for x, y in zip(steps, logs, strict=True)]
