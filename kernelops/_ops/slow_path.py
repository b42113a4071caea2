"""What surrounds the Python path of every operation."""

import functools
import itertools
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple, cast

from .._cpu.memory import release_memory
from .inputs.foreign_types import is_tensor
from .inputs.tensor_out import written

Arguments = TypeVarTuple("Arguments")
R = TypeVar("R")
_INNER = ("kernelops._ops.", "torch._dynamo.")


def slow_path(function: Callable[[*Arguments], R]) -> Callable[[*Arguments], R]:
    """Hide `function` from `torch.compile`. On MemoryError, free the cached blocks and retry.

    If `function` has a parameter `out` and returns it, `out` may be a PyTorch tensor.
    """
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    out_at = names.index("out") if "out" in names else None

    def with_retry(*args: Any) -> Any:
        if out_at is not None and args[out_at] is not None and is_tensor(args[out_at]):
            with written(args[out_at]) as view:
                with_retry(*args[:out_at], view, *args[out_at + 1 :])
            return args[out_at]
        try:
            return function(*args)
        except MemoryError:
            if not release_memory():
                raise
        return function(*args)

    untraced: Callable[..., Any] | None = None

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        nonlocal untraced
        # Dynamo would trace our NumPy calls as PyTorch's. Only `torch.compile` imports it.
        if "torch._dynamo" not in sys.modules:
            return with_retry(*args)
        if untraced is None:
            untraced = sys.modules["torch"].compiler.disable(with_retry)
        return untraced(*args)

    return cast("Callable[[*Arguments], R]", call)


def levels_to_caller() -> int:
    """The `stacklevel` of a warning that is to name the line which has called a public function."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    inner = itertools.takewhile(
        lambda x: x.f_globals.get("__name__", "").startswith(_INNER), frames
    )
    return 1 + len(list(inner))
