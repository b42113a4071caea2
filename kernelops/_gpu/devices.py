"""Makes a GPU current, and keeps other libraries' arrays alive while it reads them."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

import cupy

R = TypeVar("R")


@contextlib.contextmanager
def on_device(index: int) -> Iterator[None]:
    """CuPy's own `with` ends by selecting the GPU that was current, by default GPU 0. Since CUDA 12
    that takes a context there, with hundreds of MB. Changing the driver's context takes none."""
    runtime, driver = cupy.cuda.runtime, cupy.cuda.driver
    if (selected := runtime.getDevice()) == index:
        yield
        return
    previous = driver.ctxGetCurrent()
    driver.ctxSetCurrent(_context_of(index))
    try:
        yield
    finally:
        driver.ctxSetCurrent(previous)
        # CuPy selects a GPU to read a number or to import an array, and a thread remembers that.
        if runtime.getDevice() != selected:
            runtime.setDevice(selected)


def on_own_thread(index: int, work: Callable[[], R]) -> R:
    """Run it with that GPU selected, and leave the caller's selection alone."""

    def run() -> R:
        cupy.cuda.runtime.setDevice(index)
        cupy.cuda.runtime.free(0)  # Before CUDA 12, only this makes the context.
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()


@functools.cache
def _context_of(index: int) -> int:
    return int(on_own_thread(index, cupy.cuda.driver.ctxGetCurrent))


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
