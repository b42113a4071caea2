"""A device: four streams, their event manager, and a budget for memory."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from .._ops.inputs.scalars import as_count
from .._types import Array, Shape
from ._events import EventManager
from ._fault import attach, raise_first
from ._lifecycle import Lifecycle
from ._limits import MemoryBudget, PendingCap
from ._platforms import Platform
from ._stream import Stream, synchronize


class Device:
    """The streams `h2d`, `compute`, `d2h` and `d2d`, and their manager `events`.

    Parameters
    ----------
    name : str
        "cpu", "gpu" for CuPy's current device, or "gpu:1".
    memory_limit : int, optional
        The most bytes that arrays from `empty` may hold at once.
    pending_cap : int
        Queueing blocks while this many operations and callbacks are unfinished. 0 is no cap.

    Examples
    --------
    >>> import kernelops
    >>> with Device("cpu") as device:
    ...     x = device.empty(2, "float32")
    ...     _ = device.compute.copy(x, np.array([-1, 2], "float32"))
    ...     device.compute.submit(kernelops.relu, x, out=x).result()
    array([0., 2.], dtype=float32)
    """

    def __init__(
        self,
        name: str = "cpu",
        *,
        memory_limit: SupportsIndex | None = None,
        pending_cap: SupportsIndex = 0,
    ) -> None:
        limit = None if memory_limit is None else as_count(memory_limit, "memory_limit")
        slots = as_count(pending_cap, "pending_cap")
        cap = PendingCap(slots) if slots else None
        self._platform = _open_platform(name)
        self.name = self._platform.name
        self._streams: list[Stream] = []
        self.events = EventManager()
        self.events._lifecycle.warns_if_dropped = False  # The device's warning covers it.
        self._lifecycle = Lifecycle("Device", self.events._lifecycle)
        for role in ("h2d", "compute", "d2h", "d2d"):
            self._streams.append(Stream(role, self._platform, self._lifecycle, cap))
            self.events._queue_of(self._streams[-1])  # No thread can be started during exit.
        self.h2d, self.compute, self.d2h, self.d2d = self._streams
        self._budget = MemoryBudget(limit)

    def __repr__(self) -> str:
        return f"<Device {self.name}>"

    @property
    def live_bytes(self) -> int:
        """The size of the arrays from `empty` that the program or a stream still holds."""
        return self._budget.live

    @property
    def peak_bytes(self) -> int:
        """The most that `live_bytes` has been."""
        return self._budget.peak

    def empty(
        self, shape: SupportsIndex | Sequence[SupportsIndex], dtype: DTypeLike = "float64"
    ) -> Array:
        """Allocate an array on the device.

        At `memory_limit` this waits for pending work to release memory, and raises MemoryError if
        none can. Inside a callback or an operation it raises at once.
        """
        self._lifecycle.check()
        sizes, kind = _as_layout(shape, dtype)
        size = math.prod(sizes) * kind.itemsize
        workers = self._lifecycle.workers(callbacks=self.events._polling)
        return self._budget.allocate(size, lambda: self._platform.empty(sizes, kind), workers)

    def pinned_empty(
        self, shape: SupportsIndex | Sequence[SupportsIndex], dtype: DTypeLike = "float64"
    ) -> Array:
        """Allocate a NumPy array that a GPU copies directly. No limit counts it."""
        self._lifecycle.check()
        return self._platform.pinned_empty(*_as_layout(shape, dtype))

    def synchronize(self) -> None:
        """Synchronize all four streams. Raise the first error, with any others in its notes."""
        synchronize(self._streams)

    def close(self) -> None:
        """Finish all pending work and callbacks, and what they queue, and then end the threads.

        Then raise the error of an operation if nobody has seen it, or if work was skipped because
        of it and its stream was not synchronized.
        """
        raise_first(self._lifecycle.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.close()
        else:
            attach(self._lifecycle.close(), error)


def _as_layout(shape: Any, dtype: DTypeLike) -> tuple[Shape, np.dtype[Any]]:
    try:
        kind = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype {dtype!r} is no NumPy dtype") from None
    if kind.kind not in "biufc" and kind.name != "bfloat16":
        raise TypeError(f"dtype must be numeric, not {kind}")
    sizes = shape if isinstance(shape, tuple | list) else (shape,)
    return tuple(as_count(size, "shape") for size in sizes), kind


def _open_platform(name: object) -> Platform:
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}")
    if name == "cpu":
        return Platform()
    if not (match := re.fullmatch(r"gpu(?::([0-9]+))?", name)):
        raise ValueError(f"name must be 'cpu', 'gpu' or such as 'gpu:1', not {name!r}")
    from .._gpu.availability import probe

    index = int(match[1]) if match[1] else None
    try:
        why = probe(index)[1]
    except IndexError as count:
        raise ValueError(f"name is {name!r}, but the number of GPUs is {count}") from None
    if why:
        raise RuntimeError(f"device {name!r} cannot be used: {why}")
    from ._cuda import CudaPlatform

    return CudaPlatform(index)
