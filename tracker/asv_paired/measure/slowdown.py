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


def slowed(
    function: Callable[..., Any], share: float, same_loop: float = SAME_LOOP_SECONDS
) -> Callable[..., Any]:
    """Spin for that share of the time. The other side has the same wrapper, with 0."""
    debt, last = 0.0, 0.0

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        nonlocal debt, last
        start = perf_counter()
        result = function(*arguments, **options)
        end = perf_counter()
        debt += share * (end - (last if start - last < same_loop else start))
        last = end
        if debt > MIN_SPIN_SECONDS:
            while (last := perf_counter()) < end + debt:
                pass
            debt -= last - end
        return result

    return wrapper
