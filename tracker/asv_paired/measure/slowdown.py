"""A slowdown of a known size, for calibration. It stands alone, so a scratch commit can hold it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from time import perf_counter
from typing import Any

# A shorter gap between two calls is the caller's loop, and the release of the result.
SAME_LOOP_SECONDS = 2e-5
# A shorter spin would mostly be its own overhead, so the debt waits for a later call.
MIN_SPIN_SECONDS = 5e-6


def slowed(function: Callable[..., Any], share: float) -> Callable[..., Any]:
    """Spin for that share of a tight loop's time. The other side has the same wrapper, with 0."""
    debt, last = 0.0, 0.0

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        nonlocal debt, last
        start = perf_counter()
        result = function(*arguments, **options)
        end = perf_counter()
        debt += share * (end - (last if start - last < SAME_LOOP_SECONDS else start))
        last = end
        if debt > MIN_SPIN_SECONDS:
            while (last := perf_counter()) < end + debt:
                pass
            debt -= last - end
        return result

    return wrapper


def slowed_in_each_call(function: Callable[..., Any], share: float) -> Callable[..., Any]:
    """The same where a sample may be one call, so that no debt can wait for a later one."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        start = perf_counter()
        result = function(*arguments, **options)
        now = perf_counter()
        deadline = now + share * (now - start)
        while now < deadline:  # With a share of 0, even one more reading would be a spin.
            now = perf_counter()
        return result

    return wrapper
