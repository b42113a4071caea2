"""Which builds a commit is linked to.

A chain from parent to child would drift as a random walk. So a case keeps its reference for as long
as their levels are alike. Builds that differ much cancel less noise, so after a large change it
takes its neighbour instead. Now and then it is also linked to its first reference.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ..store.links import RUN, Link
from .series import Series, Track

ALIKE = math.log(1.2)
# How many further neighbours to try if a reference no longer builds or runs.
SPARES = 2
# The most references for one commit. Each costs a build.
MAX_REFERENCES = 3
LONG_LINK_EVERY = 10

# Takes a reference, and its cases with their expected ratios. It returns those that got a ratio;
# or None, if the reference does not build.
Measure: TypeAlias = Callable[[str, Mapping[Track, float]], Container[Track] | None]


class Candidate(NamedTuple):
    """A reference for one case, and the logarithm of the ratio if the commit changes nothing."""

    reference: str
    expected: float


def is_linked(track: Track, place: int) -> bool:
    level = track.fitted.levels[place]
    return level is not None and level.component == track.fitted.component


def linkable(series: Series, place: int, only_missing: bool) -> list[Track]:
    """The cases timed at a commit. `only_missing` omits those already linked or tried."""
    tracks = [x for x in series.tracks if x.case.is_time and _has_time(x, place)]
    if only_missing and (tracks := [x for x in tracks if not is_linked(x, place)]):
        commit = series.commits[place].hash
        own = (x for x in series.network.links if x.head == commit and x.source == RUN)
        tried = {identity for link in own for identity in link.logs}
        tracks = [track for track in tracks if track.case.identity not in tried]
    return tracks


def loose_neighbours(series: Series, tracks: Iterable[Track], commits: Container[str]) -> list[int]:
    """The positions of these commits and their neighbours at which some case is unlinked."""
    found = set()
    for track in (x for x in tracks if x.case.is_time):
        measured = [place for place in range(len(series.commits)) if _has_time(track, place)]
        for pair in itertools.pairwise(measured):
            if any(series.commits[place].hash in commits for place in pair):
                found |= {place for place in pair if not is_linked(track, place)}
    return sorted(found)


def neighbours(series: Series, place: int, ancestors: Container[str]) -> list[int]:
    """The positions of all other builds, nearest first. An ancestor counts as twice as near."""
    own = series.commits[place]

    def distance(other: int) -> int:
        commit = series.commits[other]
        return abs(commit.place - own.place) * (1 if commit.hash in ancestors else 2)

    others = (x for x, node in enumerate(series.nodes) if node != series.nodes[place])
    return sorted(others, key=distance)


def candidates(
    series: Series, track: Track, nearest: Sequence[int], joins_main: bool
) -> list[Candidate]:
    """A case's possible references, best first. `joins_main` prefers the largest component."""
    levels = track.fitted.levels
    measured = [place for place in nearest if _has_time(track, place)]
    linked = (x for x in measured if (is_linked(track, x) if joins_main else levels[x]))
    neighbour = next(linked, None)
    chosen = measured[: SPARES + 1]
    if neighbour is not None:
        used = _used_references(series, track, measured)
        alike = (x for x in used if abs(_ratio(track, x, neighbour, math.inf)) < ALIKE)
        chosen = [*list(alike)[:1], neighbour, *chosen]
    return [
        Candidate(series.commits[place].hash, _ratio(track, place, neighbour, 0))
        for place in dict.fromkeys(chosen)
    ]


def long_candidates(
    series: Series, track: Track, nearest: Sequence[int], place: int
) -> list[Candidate]:
    """The case's first reference, unless the commit at `place` is already linked to it."""
    used = _used_references(series, track, [x for x in nearest if _has_time(track, x)], oldest=True)
    own = (x for x in series.network.links if x.head == series.commits[place].hash)
    if not used or series.commits[used[0]].hash in (
        x.base for x in own if track.case.identity in x.logs
    ):
        return []
    return [Candidate(series.commits[used[0]].hash, _ratio(track, used[0], place, 0))]


def is_long_link_due(links: Sequence[Link]) -> bool:
    heads = {x.head for x in links if x.source == RUN and not x.is_identical}
    return len(heads) % LONG_LINK_EVERY == 0


def follow(
    wanted: Mapping[Track, Sequence[Candidate]], measure: Measure, most: int = MAX_REFERENCES
) -> int:
    """Give each case the best of its candidates that works, and return the number of links."""
    count = 0
    for _ in range(most + SPARES):
        if count == most or not any(wanted.values()):
            break
        # The last link takes all the cases that it can.
        options = {x: y if count == most - 1 else y[:1] for x, y in wanted.items()}
        votes = Counter(candidate.reference for found in options.values() for candidate in found)
        ((best, _),) = votes.most_common(1)
        expected = {
            x: candidate.expected
            for x, y in options.items()
            for candidate in y
            if candidate.reference == best
        }
        done = measure(best, expected)
        count += done is not None
        wanted = {
            track: [
                candidate
                for candidate in found
                if candidate.reference != best or (done is not None and track not in expected)
            ]
            for track, found in wanted.items()
            if track not in (done or ())
        }
    return count


def _has_time(track: Track, place: int) -> bool:
    value = track.raw[place]
    return isinstance(value, float) and value > 0


def _used_references(
    series: Series, track: Track, places: Iterable[int], oldest: bool = False
) -> list[int]:
    """Those of `places` that the case has used as references, by default the latest first."""
    by_commit = {series.commits[place].hash: place for place in places}
    used = series.network.references(track.case.identity)
    ordered = dict.fromkeys(used if oldest else reversed(used))
    return [by_commit[commit] for commit in ordered if commit in by_commit]


def _ratio(track: Track, base: int, head: int | None, unknown: float) -> float:
    before, after = track.fitted.levels[base], None if head is None else track.fitted.levels[head]
    if before and after and before.component == after.component:
        return after.log - before.log
    return unknown
