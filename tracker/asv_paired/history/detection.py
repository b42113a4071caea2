"""The one definition of a change, for a case and for a group of cases.

Levels that links join are judged by their own errors, and a change of a group stands for those of
its cases. Anything else is judged by the stored values, case by case: where there are no links, and
where the links do not explain them.
"""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..cases import group_names
from ..stats.pooling import pooled
from ..stats.shifts import CASE_THRESHOLD, GROUP_THRESHOLD, Point, find_shifts
from ..stats.trials import MIN_GROUP
from . import unlinked
from .changes import Change, Member, Watch
from .series import Series, Track

# The error that all cases of one link share.
SHARED_BY_LINK = 0.005
# A case's values before and after a change are averaged over up to this many builds each.
WINDOW = 5

# A case's level by build number. Adjacent commits that build the same files are one build.
Curve = dict[int, Point]


class _Move(NamedTuple):
    """A shift, with the builds on either side that lie at its old level and at its new one."""

    before: list[int]
    after: list[int]
    size: float
    error: float
    is_creep: bool
    ends_on_its_curve: frozenset[int]

    @property
    def start(self) -> int:
        return self.before[-1]

    @property
    def end(self) -> int:
        return self.after[0]


class _Known(NamedTuple):
    move: _Move
    member: Member
    is_of_group: bool

    def accounts_for(self, other: _Move) -> bool:
        move = self.move
        overlap = min(move.end, other.end) - max(move.start, other.start)
        if overlap < 0 or move.size * other.size < 0:
            return False
        # Noise can move a case's part in its group's step by one build, but cannot repeat it.
        is_small = abs(other.size) < abs(move.size) + CASE_THRESHOLD
        is_moved = self.is_of_group and is_small and move.end not in other.ends_on_its_curve
        return overlap > 0 or is_moved


def detect(series: Series, places: Sequence[int], watched: Mapping[Track, Watch]) -> list[Change]:
    """Find the changes along the commits at `places`, which are oldest first."""
    return _Detector(series, places, watched).run()


class _Detector:
    def __init__(
        self, series: Series, places: Sequence[int], watched: Mapping[Track, Watch]
    ) -> None:
        self._watched = watched
        self._builds = [list(x) for _, x in itertools.groupby(places, series.nodes.__getitem__)]
        self._build_of = {place: build for build, x in enumerate(self._builds) for place in x}
        self._changes: list[Change] = []
        self._known: dict[Track, list[_Known]] = defaultdict(list)

    def run(self) -> list[Change]:
        components = {track: self._linked_curves(track) for track in self._watched}
        linked = {x: max(y, key=len) for x, y in components.items() if y}
        self._judge_groups(linked)
        for track, curves in components.items():
            for curve in curves:
                self._judge_case(track, curve)
            unexplained = list(self._unexplained(track))
            measured = self._measured(track)
            if len({self._build_of[x] for x in measured}) > len(linked.get(track, ())):
                self._judge_stored(track, measured, unexplained)
            ends = [(self._builds[x.move.end][0], x.member) for x in self._known[track]]
            _settle(ends, [(x.end, x.members[0]) for x in unexplained])
            self._changes += unexplained
        return sorted(self._changes, key=lambda change: (change.end, change.start))

    def _measured(self, track: Track) -> list[int]:
        """The positions of the watched commits at which the case has a value."""
        first, raw = self._watched[track].first_place, track.raw
        return [x for x in self._build_of if x >= first and isinstance(raw[x], float)]

    def _linked_curves(self, track: Track) -> list[Curve]:
        curves: dict[str, Curve] = defaultdict(dict)
        for place in self._measured(track):
            if level := track.fitted.levels[place]:
                # A component's root has zero variance by construction, so apply a floor.
                variance = max(level.own_variance, SHARED_BY_LINK**2)
                point = Point(level.log, variance, level.inherited_variance)
                curves[level.component][self._build_of[place]] = point
        return list(curves.values())

    def _unexplained(self, track: Track) -> Iterator[Change]:
        """Yield steps that links do not explain. Go by commit: one build can meet new packages."""
        levels, threshold = track.fitted.levels, self._threshold(track, CASE_THRESHOLD)
        for component, steps in track.fitted.steps.items():
            measured = self._measured(track) if steps else []
            own = (x for x in measured if (level := levels[x]) and level.component == component)
            for start, end in itertools.pairwise(own):
                # Several steps can fall here if commits of another branch lie between.
                within = [step for step in steps if start < step.end <= end]
                size, after = sum(step.size for step in within), track.value(end)
                if within and abs(size) >= threshold:
                    member = Member(track, after / math.exp(size), after, size)
                    member.is_confirmed = any(x.is_confirmed and x.size * size > 0 for x in within)
                    error = math.hypot(*(step.error for step in within))
                    yield Change(start, end, size, error, False, True, "", [member], True)

    def _judge_stored(self, track: Track, places: list[int], unexplained: list[Change]) -> None:
        scale, builds = track.fitted.scale, [self._build_of[place] for place in places]
        values = [scale.position(track.value(place, raw=True)) for place in places]
        threshold = self._threshold(track, CASE_THRESHOLD)
        for found in unlinked.find_moves(values, track.fitted.spread, threshold):
            sides = [builds[found.start]], [builds[found.end]]
            move = _Move(*sides, found.size, found.error, found.is_creep, frozenset(sides[1]))
            is_known = not self._is_news(track, move) or any(
                x.start < places[found.end] and places[found.start] < x.end for x in unexplained
            )
            if not (is_known or self._is_linked(track, move)):
                before, after = scale.value(found.before), scale.value(found.before + found.size)
                member = Member(
                    track, before, after, found.size, _is_little(found.left, found.size)
                )
                self._add(move, False, "", [member])

    def _judge_case(self, track: Track, curve: Curve) -> None:
        threshold = self._threshold(track, CASE_THRESHOLD)
        for move in _moves(curve, threshold, SHARED_BY_LINK):
            member = self._member(track, curve, move, move.size)
            if member and self._is_news(track, move):
                member.is_recovered = _is_back(curve, move)
                self._add(move, True, "", [member])

    def _judge_groups(self, curves: Mapping[Track, Curve]) -> None:
        """Judge large groups first, so a family's change is not repeated for its classes."""
        names, groups = group_names([track.case for track in curves]), defaultdict(list)
        for track in (x for x in curves if not x.fitted.scale.unit):
            for name in dict.fromkeys(names[track.case]):
                groups[name].append(track)
        distinct = {tuple(y): x for x, y in reversed(groups.items()) if len(y) >= MIN_GROUP}
        for tracks, name in sorted(distinct.items(), key=lambda x: -len(x[0])):
            threshold = min(self._threshold(track, GROUP_THRESHOLD) for track in tracks)
            curve = pooled([curves[track] for track in tracks], SHARED_BY_LINK)
            # Search at 80% of the threshold. `_confirm` then applies all of it to the cases.
            for move in _moves(curve, 0.8 * threshold, SHARED_BY_LINK / 2):
                members = filter(None, (self._member(x, curves[x], move) for x in tracks))
                self._confirm(name, move, list(members), threshold)

    def _confirm(self, name: str, move: _Move, members: list[Member], threshold: float) -> None:
        """Report a group's change if its median case shows it, and 3/4 of its cases lean so."""
        sign = math.copysign(1, move.size)
        sizes = sorted(sign * member.size for member in members)
        if len(sizes) < MIN_GROUP or sizes[len(sizes) // 4] < threshold / 4:
            return
        size = statistics.median(sizes)
        move = move._replace(size=sign * size)
        news = [
            member
            for member in members
            if size >= self._threshold(member.track, GROUP_THRESHOLD)
            and sign * member.size >= threshold / 4
            and self._is_news(member.track, move)
        ]
        if 2 * len(news) > len(members):
            self._add(move, True, name, news)

    def _member(
        self, track: Track, curve: Curve, move: _Move, size: float | None = None
    ) -> Member | None:
        """One case's part in a move. `size` defaults to the change in the case's own curve."""
        before, after = _mean(curve, move.before), _mean(curve, move.after)
        if before is None or after is None:
            return None
        # The curve holds relative levels, so convert them to seconds by the plotted value.
        last = max(build for build in move.before if build in curve)
        place = max(x for x in self._builds[last] if track.fitted.levels[x])
        seconds = track.value(place) * math.exp(before - curve[last].value)
        size = after - before if size is None else size
        return Member(track, seconds, seconds * math.exp(size), size)

    def _threshold(self, track: Track, usual: float) -> float:
        given = self._watched[track].threshold
        return usual if given is None else given

    def _is_linked(self, track: Track, move: _Move) -> bool:
        """Whether links join both ends of a move. They then overrule the stored values."""
        ends = [*self._builds[move.start], *self._builds[move.end]]
        levels = [track.fitted.levels[x] for x in ends if isinstance(track.raw[x], float)]
        return all(levels) and len({level.component for level in levels if level}) == 1

    def _is_news(self, track: Track, move: _Move) -> bool:
        return not any(known.accounts_for(move) for known in self._known[track])

    def _add(self, move: _Move, is_linked: bool, group: str, members: list[Member]) -> None:
        start, end = self._builds[move.start][-1], self._builds[move.end][0]
        fields = move.size, move.error, move.is_creep, is_linked, group, members
        self._changes.append(Change(start, end, *fields))
        for member in members:
            self._known[member.track].append(_Known(move, member, bool(group)))


def _moves(curve: Curve, threshold: float, floor: float) -> Iterator[_Move]:
    builds = list(curve)
    shifts = find_shifts(list(curve.values()), threshold, floor)
    ends = frozenset(builds[shift.end] for shift in shifts)
    for shift in shifts:
        low = max((x.end for x in shifts if x.end <= shift.start), default=0)
        high = min((x.start for x in shifts if x.start >= shift.end), default=len(builds))
        before = builds[max(low, shift.start + 1 - WINDOW) : shift.start + 1]
        after = builds[shift.end : min(high + 1, shift.end + WINDOW)]
        yield _Move(before, after, shift.size, shift.error, shift.end - shift.start > 1, ends)


def _mean(curve: Curve, builds: Sequence[int]) -> float | None:
    points = [curve[build] for build in builds if build in curve]
    weights = [1 / point.variance for point in points]
    return statistics.fmean([point.value for point in points], weights) if points else None


def _settle(usual: list[tuple[int, Member]], unexplained: list[tuple[int, Member]]) -> None:
    """Set how much of each loss later gains repair. A faster machine repairs no loss in code."""
    for judged, repairing in ((usual, usual), (unexplained, usual + unexplained)):
        for place, member in judged:
            later = sorted((x for x in repairing if x[0] > place), key=lambda x: x[0])
            sizes = (x.size for _, x in later if x.is_confirmed or not member.is_confirmed)
            # Later gains have recovered a loss once little of it is left.
            left = min(itertools.accumulate(sizes, initial=member.size))
            member.is_recovered |= _is_little(left, member.size)
            member.repaired = member.size - left


def _is_back(curve: Curve, move: _Move) -> bool:
    """Whether the latest builds lie at the old level, even with no gain clear enough to report."""
    latest = [build for build in curve if build > move.end][-WINDOW:]
    before, now = _mean(curve, move.before), _mean(curve, latest)
    if before is None or now is None or len(latest) < WINDOW:
        return False
    return _is_little(now - before, move.size)


def _is_little(left: float, loss: float) -> bool:
    return loss > 0 and left < min(loss / 2, GROUP_THRESHOLD)
