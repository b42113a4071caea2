"""Makes a GPU current, and keeps other libraries' arrays alive while it reads them."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import cupy


@contextlib.contextmanager
def on_device(index: int) -> Iterator[None]:
    """CuPy's own `with` ends by selecting the GPU that was current, by default GPU 0. Since CUDA 12
    that takes a context there, with hundreds of MB. Changing the driver's context takes none."""
    if cupy.cuda.runtime.getDevice() == index:
        yield
        return
    previous = cupy.cuda.driver.ctxGetCurrent()
    cupy.cuda.driver.ctxSetCurrent(_context_of(index))
    try:
        yield
    finally:
        cupy.cuda.driver.ctxSetCurrent(previous)


@functools.cache
def _context_of(index: int) -> int:
    def select() -> int:
        cupy.cuda.runtime.setDevice(index)
        cupy.cuda.runtime.free(0)  # Before CUDA 12, only this makes the context.
        return int(cupy.cuda.driver.ctxGetCurrent())

    with ThreadPoolExecutor(1) as thread:  # The runtime remembers a thread's selection.
        return thread.submit(select).result()


def keep_until_passed(arrays: object) -> None:
    """Their owners would hand the memory to other streams as soon as it is released."""
    event = cupy.cuda.Event(block=True, disable_timing=True)
    event.record(cupy.cuda.get_current_stream())
    _keeper().put((cupy.cuda.runtime.getDevice(), event, arrays))


@functools.cache
def _keeper() -> "SimpleQueue[tuple[int, Any, object]]":
    """A thread, since a callback in the stream may not call CUDA, as a release does."""
    queue: SimpleQueue[tuple[int, Any, object]] = SimpleQueue()

    def release_next() -> None:
        index, event, _arrays = queue.get()
        # A stream's error reaches the program at its own next wait.
        with contextlib.suppress(RuntimeError), on_device(index):
            event.synchronize()

    def serve() -> None:
        while True:
            release_next()

    threading.Thread(target=serve, name="kernelops-keeper", daemon=True).start()
    return queue
