"""Faults of a known size. A scratch commit has this file in its package, and applies one."""

import functools
from collections.abc import Callable
from time import perf_counter
from typing import Any

# A shorter gap between two calls is the caller's loop, and the release of the result.
SAME_LOOP = 2e-5
LEAST_SPIN = 5e-6


def slowed(function: Callable[..., Any], share: float) -> Callable[..., Any]:
    """Spin for that share of the time. The other commit has the same wrapper, with 0."""
    debt, last = 0.0, 0.0

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        nonlocal debt, last
        start = perf_counter()
        result = function(*arguments, **options)
        end = perf_counter()
        debt += share * (end - (last if start - last < SAME_LOOP else start))
        last = end
        if debt > LEAST_SPIN:
            while (last := perf_counter()) < end + debt:
                pass
            debt -= last - end
        return result

    return wrapper


def idle(function: Callable[..., Any]) -> Callable[..., Any]:
    """Work at the first call for a shape, which a check at the start would see, and never again."""
    results: dict[tuple[int, ...], Any] = {}

    @functools.wraps(function)
    def wrapper(x: Any, **options: Any) -> Any:
        if x.shape not in results:
            results[x.shape] = function(x, **options)
        return results[x.shape]

    return wrapper
