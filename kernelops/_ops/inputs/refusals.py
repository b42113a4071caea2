"""Arrays that mean more than their memory shows, or whose memory NumPy and CuPy cannot describe.

Other libraries' arrays are known by their attributes, so that none of them is imported.
"""

import sys
import warnings
from collections import deque
from types import FrameType
from typing import Any

import numpy as np

_SEQUENCES = (list, tuple, deque)
# SciPy's and CuPy's, JAX's, and TensorFlow's.
_SPARSE_MARKS = ("nnz", "todense", "dense_shape")


def refuse_unreadable(value: Any, name: str) -> None:
    kind = type(value)
    dtype: Any = value.dtype if hasattr(kind, "dtype") else None  # and not a frame's column
    if getattr(value, "requires_grad", False) is True:
        raise TypeError(
            f"{name} requires gradients, which kernelops does not record; pass {name}.detach()"
        )
    if hasattr(kind, "get_mask"):
        raise TypeError(f"{name} is a masked tensor, whose mask would be lost; pass a plain one")
    if any(hasattr(kind, mark) for mark in _SPARSE_MARKS):
        raise TypeError(f"{name} is a sparse array ({kind.__name__}); pass a dense one")
    # TensorFlow ends the process if it is asked to export some of these.
    if hasattr(dtype, "is_quantized") and not (
        dtype.is_floating or dtype.is_integer or dtype.is_complex or dtype.is_bool
    ):
        raise TypeError(f"{name} must hold plain numbers, not {dtype.name}")


def warn_of_lost_meaning(value: object, name: str) -> None:
    """A subclass that takes over NumPy's arithmetic, as one with units does, means more."""
    for kind in _kinds_within(value):
        if issubclass(kind, np.ndarray) and kind.__array_ufunc__ is not np.ndarray.__array_ufunc__:
            verb = "is" if kind is type(value) else "holds"
            warn(
                f"{name} {verb} a {kind.__name__}, which has arithmetic of its own, but kernelops "
                f"uses only its numbers; pass numpy.asarray({name}) if that is meant",
                UserWarning,
            )


def warn(message: str, category: type[Warning]) -> None:
    """At the line of the program that has called us."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("kernelops."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def refuse_mask(value: object, name: str) -> None:
    if holds_mask(value):
        raise TypeError(f"{name} is a masked array, whose mask would be lost; pass its .filled()")


def holds_mask(value: object) -> bool:
    # NumPy imports numpy.ma on first use, and no masked array exists before that.
    masked = sys.modules.get("numpy.ma")
    return masked is not None and any(
        issubclass(kind, masked.MaskedArray) for kind in _kinds_within(value)
    )


def _kinds_within(value: object) -> set[type]:
    """The types of `value` and of all in it, at any depth of lists."""
    items, found = [value], set[type]()
    for _ in range(64):  # NumPy's limit on axes; a list that holds itself ends here too
        kinds = set(map(type, items))
        found |= kinds
        if not any(issubclass(kind, _SEQUENCES) for kind in kinds):
            break
        nested = {id(item): item for item in items if isinstance(item, _SEQUENCES)}
        items = [inner for item in nested.values() for inner in item]
    return found
