"""What surrounds the Python path of every operation."""

import functools
import itertools
import sys
import traceback
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .._cpu.memory import release_memory
from .inputs.libraries import is_tensor
from .inputs.tensor_out import written

P = ParamSpec("P")
R = TypeVar("R")
_INNER = ("kernelops._ops.", "torch._dynamo.")


def slow_path(function: Callable[P, R]) -> Callable[P, R]:
    """Hide `function` from `torch.compile`. On MemoryError, free the cached blocks and retry.

    If `function` has a positional parameter `out` and returns it, `out` may be a PyTorch tensor.
    """
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    out_at = names.index("out") if "out" in names else None

    def with_retry(*args: Any, **options: Any) -> Any:
        if out_at is not None and args[out_at] is not None and is_tensor(args[out_at]):
            with written(args[out_at]) as view:
                with_retry(*args[:out_at], view, *args[out_at + 1 :], **options)
            return args[out_at]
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
        result: R
        # Dynamo would trace our NumPy calls as PyTorch's. Only `torch.compile` imports it.
        if "torch._dynamo" not in sys.modules:
            result = with_retry(*args, **options)
            return result
        if untraced is None:
            untraced = sys.modules["torch"].compiler.disable(with_retry)
        result = untraced(*args, **options)
        return result

    return call


def levels_to_caller() -> int:
    """The `stacklevel` of a warning that is to name the line which has called a public function."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    inner = itertools.takewhile(
        lambda x: x.f_globals.get("__name__", "").startswith(_INNER), frames
    )
    return 1 + len(list(inner))
