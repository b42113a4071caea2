"""The runtime's streams, events, memory and copies on a GPU, through CuPy."""

import math
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from .._gpu.memory import allocate, clean
from .._types import Array, Shape
from ._platforms import Platform, check_host_array


class CudaStream:
    """It waits for CuPy's default stream, so arrays that were made there are safe to pass."""

    def __init__(self, device: Any) -> None:
        self._device, self._free = device, list[Any]()
        with device:
            self._stream = cupy.cuda.Stream()
            self._handover = cupy.cuda.Event(disable_timing=True)

    def run(self, call: Callable[[], Any]) -> Any:
        with self._device, self._stream:
            return call()

    def wait_for(self, other: "CudaStream") -> None:
        with self._device:  # A wait keeps the event's state, so one event serves them all.
            self._handover.record(other._stream)
            self._stream.wait_event(self._handover)

    def record(self) -> Any:
        with self._device:
            # With `block`, a waiting thread sleeps instead of spinning.
            event = (
                self._free.pop() if self._free else cupy.cuda.Event(block=True, disable_timing=True)
            )
            event.record(self._stream)
        return event

    def finish(self, event: Any) -> None:
        with self._device:
            event.synchronize()  # Unlike `done`, it tells an error from unfinished work.
        self._free.append(event)


class CudaPlatform(Platform):
    def __init__(self, index: int | None) -> None:
        if index is not None and index >= (count := cupy.cuda.runtime.getDeviceCount()):
            raise ValueError(f"name is 'gpu:{index}', but the number of GPUs is {count}")
        self._device = cupy.cuda.Device(index)
        self.name = f"gpu:{self._device.id}"
        # CuPy pools blocks by stream. This one runs nothing, so no block of its pool is in use.
        self._allocator = CudaStream(self._device)

    def new_stream(self) -> CudaStream:
        return CudaStream(self._device)

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        array: Array = self._allocator.run(lambda: allocate(shape, dtype))
        return array

    def pinned_empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        with self._device:
            memory = cupy.cuda.alloc_pinned_memory(max(math.prod(shape), 1) * dtype.itemsize)
        return np.frombuffer(memory, dtype, math.prod(shape)).reshape(shape)

    def copier(self, destination: Any, source: Any) -> Callable[[Any, Any], None]:
        for name, array in [("destination", destination), ("source", source)]:
            if not isinstance(array, cupy.ndarray):
                check_host_array(array, name)
                if not array.flags.c_contiguous:
                    raise ValueError(f"{name} is on the host, and so must be contiguous in C order")
            elif array.device.id != self._device.id:
                raise ValueError(
                    f"{name} is on GPU {array.device.id}, and this stream on {self.name}"
                )
        if isinstance(destination, cupy.ndarray):
            return _copy_on_device if isinstance(source, cupy.ndarray) else _upload
        if isinstance(source, cupy.ndarray):
            return _download
        raise TypeError(f"destination or source must be an array on {self.name}")


def _copy_on_device(destination: Any, source: Any) -> None:
    cupy.copyto(
        destination, source.copy() if cupy.may_share_memory(destination, source) else source
    )


def _upload(destination: Any, source: Array) -> None:
    staged = destination if destination.flags.c_contiguous else allocate(source.shape, source.dtype)
    staged.set(source)
    if staged is not destination:
        cupy.copyto(destination, staged)


def _download(destination: Array, source: Any) -> None:
    clean(source, source.dtype).get(out=destination, blocking=False)
