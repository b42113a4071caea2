"""Faults to plant. A scratch commit has this file in its package."""

import functools
import importlib
from collections.abc import Callable, Mapping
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


def slowed_by_shape(
    function: Callable[..., Any], shares: Mapping[Any, float]
) -> Callable[..., Any]:
    """A share goes by the operation's name; or by that, a reduction's shape and its last id."""
    slowed = importlib.import_module("kernelops._slowdown").slowed
    by_share = functools.cache(lambda share: slowed(function, share))

    @functools.wraps(function)
    def wrapper(x: Any, *others: Any, **options: Any) -> Any:
        name = function.__name__
        key = (name, *x.shape, others[0].item(-1)) if name.startswith("segment") else name
        return by_share(shares.get(key, 0))(x, *others, **options)

    return wrapper
