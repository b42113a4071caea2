"""Warming up, and the size of a batch of calls."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable

# Makes that many calls, and returns the seconds that they took.
Loop = Callable[[int], float]

# A set-up may freeze the time. freezegun then replaces `perf_counter` in every module that has it.
clock: Callable[[], float] = functools.partial(time.perf_counter)

# A batch takes about this share of the warm-up at most, so the warm-up overruns by no more.
LARGEST_BATCH = 0.25
# A busy machine slows calls down by up to about this much. Beyond that, the calls have changed.
MAX_DISTURBANCE = 3
# No call takes less. A clock that has not moved would otherwise ask for an endless batch.
MIN_CALL_SECONDS = 1e-9


def warm_up(loop: Loop, seconds: float, expected: float | None = None, fixed: int = 0) -> float:
    """Make about `seconds` worth of calls, and return the time of one call.

    A batch can be slow for a reason of its own: a lazy import, page faults or a busy core. So each
    call counts as long as in the quickest batch, and a busy machine makes as many as a quiet one.
    That takes two batches, unless `expected` gives the time that an earlier process has found.
    `fixed` gives each batch that many calls.
    """
    number, calls, spent, previous, quickest = fixed or 1, 0, 0.0, expected, math.inf
    while True:
        elapsed = max(loop(number), number * MIN_CALL_SECONDS)
        calls, spent = calls + number, spent + elapsed
        quickest = min(quickest, latest := elapsed / number)
        if previous is not None:
            call_seconds = max(min(quickest, previous), min(latest, previous) / MAX_DISTURBANCE)
            if min(calls * call_seconds, spent) >= seconds:
                return call_seconds
            largest = math.ceil(LARGEST_BATCH * seconds / call_seconds)
        else:
            largest = 1
        previous = latest
        number = fixed or min(2 * number, max(number, largest))


def batch_size(seconds: float, call_seconds: float, least: int = 1) -> int:
    """The number of calls that take about that long."""
    return max(round(seconds / max(call_seconds, MIN_CALL_SECONDS)), least)
