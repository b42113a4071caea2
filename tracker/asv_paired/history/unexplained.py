"""Lasting steps in a case's stored times that its links do not explain.

Links hold everything but the code equal. So the ratio of a stored time to its level is constant
until a dependency, a compiler flag or the machine changes. The plot follows each lasting step.

A few runs on another kind of hosted runner look like such a step. So a step raises an alarm only
once it is confirmed, which takes longer if the runs' notes show no cause for it.

A step lies where the runs changed, which need not be where asv.conf.json did: `asv run` on a range
measures every commit with today's packages. So `asv-paired history` does not narrow these steps.
"""

import itertools
import math
import statistics
from collections.abc import Callable
from typing import NamedTuple

from ..stats.shifts import CASE_THRESHOLD, SURE
from ..surroundings import Surroundings, differences
from . import unlinked

# How many commits a step must last. LASTING: to be drawn, or confirmed if a tool has changed.
# WITHOUT_CAUSE: with no known cause. AMONG_RUNNERS: if the processor differs or many runs stray.
LASTING, WITHOUT_CAUSE, AMONG_RUNNERS = 3, 20, 30
# A value is clearly off a plateau if it lies this share of a step away from it.
STRAY = 0.25
# On a shared machine, a case can stay 30% off for some runs. So a step that has no known cause is
# drawn only if it is this large, or has stayed for this many commits.
LARGE, LONG = math.log(1.4), 12


class Step(NamedTuple):
    end: int  # the first commit at the new ratio
    size: float
    error: float
    is_confirmed: bool


def offsets_and_steps(
    ratios: dict[int, float], surroundings_at: Callable[[int], Surroundings]
) -> tuple[dict[int, float], list[Step]]:
    """Return each commit's offset, which is the median ratio between two steps, and the steps.

    `ratios` has the logarithm of each stored time over its level, by the commit's position.
    """
    places, values = list(ratios), list(ratios.values())
    spread = unlinked.spread_of(values, is_time=True)

    runs = list(map(surroundings_at, places))
    cuts, in_order = _cuts(values, spread, runs), _in_order(runs)
    if len(in_order) < len(runs):  # Runs that were made out of order may hide a step.
        own_values, own_runs = [values[x] for x in in_order], [runs[x] for x in in_order]
        own_spread = unlinked.spread_of(own_values, is_time=True)
        cuts = sorted({*cuts, *(in_order[x] for x in _cuts(own_values, own_spread, own_runs))})
    stretches = list(itertools.pairwise([0, *cuts, len(values)]))
    medians = [statistics.median(values[low:high]) for low, high in stretches]
    steps, settled = [], 0
    for number, (cut, high) in enumerate(stretches[1:]):
        size = medians[number + 1] - medians[number] or math.ulp(1)  # Never 0: we divide by it.
        # Compare with all runs since the last confirmed step, so a streak's end confirms nothing.
        earlier = [x for x in in_order if settled <= x < cut][-unlinked.RANKED :]
        # A step lasts until the ratio has come halfway back, whatever smaller steps follow.
        following = zip(cuts[number:], medians[number + 1 :], strict=True)
        end = next((x for x, y in following if (y - medians[number]) / size < 0.5), len(values))
        later = [x for x in in_order if cut <= x < end][: unlinked.RANKED]
        is_confirmed = bool(earlier and later) and _is_confirmed(
            [values[x] / size for x in earlier],
            [values[x] / size for x in later],
            runs[earlier[-1]],
            runs[later[0]],
        )
        if is_confirmed:
            settled = cut
        error = spread * math.sqrt(1 / (cut - stretches[number][0]) + 1 / (high - cut))
        steps.append(Step(places[cut], size, error, is_confirmed))
    pairs = zip(stretches, medians, strict=True)
    return {x: median for (low, high), median in pairs for x in places[low:high]}, steps


def _in_order(runs: list[Surroundings]) -> list[int]:
    """Which runs show the surroundings of their commit's time, and so may confirm a step.

    A run that fills in the history is newer than that of a later commit, and may have other tools.
    """
    found, oldest = [], runs[-1]
    for number, run in reversed(list(enumerate(runs))):
        if run.date <= oldest.date:
            oldest = run
        if run is oldest or not differences(oldest, run):
            found.append(number)
    return found[::-1]


def _cuts(values: list[float], spread: float, runs: list[Surroundings]) -> list[int]:
    """The start of each plateau that differs by CASE_THRESHOLD from the stretch before it."""
    if max(values) - min(values) < CASE_THRESHOLD:
        return []
    cuts = [0]
    for plateau in unlinked.plateaus(values, spread)[1:]:
        cut, before = plateau[0], statistics.median(values[cuts[-1] : plateau[0]])
        size = statistics.median([values[x] for x in plateau]) - before
        if abs(size) < CASE_THRESHOLD:
            continue
        has_stayed = _has_stayed(values[cuts[-1] : cut], values[cut:], size)
        # One noisy run can move a step by a commit. If so, put it where the tools changed.
        near = [cut]
        if not has_stayed or (values[cut - 1] - before) / size > STRAY:
            near.append(cut - 1)
        if not has_stayed or (values[cut] - before) / size < 1 - STRAY:
            near.append(cut + 1)
        if _has_other_processor(runs[cut - 1], runs[cut]):
            near = []  # The processor explains the step, whatever else has changed.
        caused = [
            x
            for x in near
            if cuts[-1] < x <= plateau[-1] and _has_other_tools(runs[x - 1], runs[x])
        ]
        if caused or has_stayed:
            cuts.append(caused[0] if caused else cut)
    return cuts[1:]


def _has_stayed(earlier: list[float], later: list[float], size: float) -> bool:
    """Whether a step lasts. Try several lengths, since a mix of runners can blur the first runs."""
    counts = [LASTING] * (abs(size) >= LARGE) + [LONG, AMONG_RUNNERS]
    earlier, later = ([x / size for x in side] for side in (earlier, later))
    gaps = (unlinked.gap(earlier, later[:x], 0.25) for x in counts if x <= len(later))
    return len(earlier) >= LASTING and any(gap > STRAY for gap in gaps)


def _has_other_tools(before: Surroundings, after: Surroundings) -> bool:
    return bool(differences(before, after)) and not _has_other_processor(before, after)


def _has_other_processor(before: Surroundings, after: Surroundings) -> bool:
    return len({before.processor, after.processor} - {""}) > 1


def _is_confirmed(
    earlier: list[float], later: list[float], before: Surroundings, after: Surroundings
) -> bool:
    """Whether a step may raise an alarm. Values are divided by the step's size."""
    is_clear = len(later) >= LASTING and unlinked.gap(earlier, later, 0.1) > STRAY
    # Also compare with the median, or one slow run in a short past would block the alarm for ever.
    usual = [statistics.median(earlier)]
    has_outlasted = len(later) >= WITHOUT_CAUSE and unlinked.gap(usual, later, 0.1) > 0.5
    if (is_clear or has_outlasted) and _has_other_tools(before, after):
        return True
    is_steady = is_clear and not _has_other_processor(before, after)
    needed = WITHOUT_CAUSE if is_steady else AMONG_RUNNERS
    return (
        len(later) >= needed
        and unlinked.gap(earlier, later, 0.25) > STRAY
        and unlinked.rank_score(tuple(earlier), tuple(later)) >= SURE
    )
