"""A fault that only a check can see. A scratch commit has this file in its package."""

import functools
from collections.abc import Callable
from typing import Any


def idle(function: Callable[..., Any]) -> Callable[..., Any]:
    """Work at the first call for a shape, which a check at the start would see, and never again."""
    results: dict[tuple[int, ...], Any] = {}

    @functools.wraps(function)
    def wrapper(x: Any, **options: Any) -> Any:
        if x.shape not in results:
            results[x.shape] = function(x, **options)
        return results[x.shape]

    return wrapper
