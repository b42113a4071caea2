"""What surrounds the Python path of every operation."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .._cpu.memory import release_memory

P = ParamSpec("P")
R = TypeVar("R")


def slow_path(function: Callable[P, R]) -> Callable[P, R]:
    """Keep `torch.compile` out of it, and empty the cache of results before it lacks memory."""

    def with_retry(*args: P.args, **options: P.kwargs) -> R:
        try:
            return function(*args, **options)
        except MemoryError:
            if not release_memory():
                raise
        return function(*args, **options)

    untraced: Any = None

    @functools.wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> R:
        nonlocal untraced
        # Dynamo would trace our NumPy calls as PyTorch's. Only `torch.compile` imports it.
        if "torch._dynamo" not in sys.modules:
            return with_retry(*args, **options)
        if untraced is None:
            untraced = sys.modules["torch"].compiler.disable(with_retry)
        result: R = untraced(*args, **options)
        return result

    return call
