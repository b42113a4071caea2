"""The runtime's streams, events, memory and copies on a GPU, through CuPy."""

import ctypes
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np

from .._gpu.arrays import allocate, contiguous, overlaps
from .._gpu.devices import on_device
from .._types import Array, Shape
from ._platforms import Platform, check_host_array


class CudaStream:
    """A CUDA stream that waits for CuPy's default stream, so arrays made there are safe."""

    def __init__(self, device: int) -> None:
        self._device, self._free = device, list[Any]()
        with on_device(device):
            self._stream = cupy.cuda.Stream()
            self._handover = cupy.cuda.Event(disable_timing=True)

    def run(self, call: Callable[[], Any]) -> Any:
        with on_device(self._device), self._stream:
            return call()

    def wait_for(self, other: "CudaStream") -> None:
        with on_device(self._device):  # A wait captures the event's state, so one event is enough.
            self._handover.record(other._stream)
            self._stream.wait_event(self._handover)

    def record(self) -> Any:
        with on_device(self._device):
            # With `block`, a waiting thread sleeps instead of spinning.
            event = (
                self._free.pop() if self._free else cupy.cuda.Event(block=True, disable_timing=True)
            )
            event.record(self._stream)
        return event

    def finish(self, event: Any) -> None:
        """Wait for the event without the GIL, and recycle it. Raise the work's error."""
        with on_device(self._device):
            event.synchronize()  # Unlike `done`, it tells an error from unfinished work.
        self._free.append(event)


class CudaPlatform(Platform):
    def __init__(self, index: int | None) -> None:
        self._device: int = cupy.cuda.runtime.getDevice() if index is None else index
        self.name = f"gpu:{self._device}"
        # CuPy pools blocks by stream. This one runs nothing, so no block of its pool is in use.
        self._allocator = CudaStream(self._device)

    def new_stream(self) -> CudaStream:
        return CudaStream(self._device)

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        array: Array = self._allocator.run(lambda: allocate(shape, dtype))
        return array

    def pinned_empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        with on_device(self._device):
            memory = cupy.cuda.alloc_pinned_memory(max(math.prod(shape), 1) * dtype.itemsize)
        return np.frombuffer(memory, dtype, math.prod(shape)).reshape(shape)

    def copier(self, destination: Any, source: Any) -> Callable[[Any, Any], None]:
        for name, array in [("destination", destination), ("source", source)]:
            if not isinstance(array, cupy.ndarray):
                check_host_array(array, name)
                if not array.flags.c_contiguous:
                    raise ValueError(f"{name} is on the host, and so must be contiguous in C order")
            elif array.device.id != self._device:
                raise ValueError(
                    f"{name} is on GPU {array.device.id}, and this stream on {self.name}"
                )
        if isinstance(destination, cupy.ndarray):
            if isinstance(source, cupy.ndarray):
                return _copy_on_device
            return partial(_upload, self._pinned_buffer(source))
        if isinstance(source, cupy.ndarray):
            return partial(_download, self._pinned_buffer(destination))
        raise TypeError(f"destination or source must be an array on {self.name}")

    def _pinned_buffer(self, host: Array) -> Array | None:
        """A copy with unpinned memory would block the caller, so it goes through a pinned array.

        The operation holds the copying function, and so this array, until the stream has passed it.
        """
        runtime = cupy.cuda.runtime
        with on_device(self._device):
            if (
                not host.size
                or runtime.pointerGetAttributes(host.ctypes.data).type == runtime.memoryTypeHost
            ):
                return None
        return self.pinned_empty(host.shape, host.dtype)


def _copy_on_device(destination: Any, source: Any) -> None:
    cupy.copyto(destination, source.copy() if overlaps(destination, source) else source)


def _upload(pinned: Array | None, destination: Any, source: Array) -> None:
    if pinned is not None:
        _copy_on_host(pinned, source)
    buffer = destination if destination.flags.c_contiguous else allocate(source.shape, source.dtype)
    # `set` and `get` would select the GPU, which the caller's thread would then have to undo.
    host, stream = source if pinned is None else pinned, cupy.cuda.get_current_stream()
    buffer.data.copy_from_host_async(host.ctypes.data, host.nbytes, stream)
    if buffer is not destination:
        cupy.copyto(destination, buffer)


def _download(pinned: Array | None, destination: Array, source: Any) -> None:
    host, stream = destination if pinned is None else pinned, cupy.cuda.get_current_stream()
    contiguous(source, source.dtype).data.copy_to_host_async(host.ctypes.data, host.nbytes, stream)
    if pinned is not None:
        _copy_on_host(destination, pinned)


def _copy_on_host(destination: Array, source: Array) -> None:
    """Copy in stream order. CUDA's thread gets bare addresses, as it must not free an array."""
    addresses = destination.ctypes.data, source.ctypes.data, source.nbytes
    cupy.cuda.get_current_stream().launch_host_func(lambda x: ctypes.memmove(*x), addresses)
