"""Makes a GPU current, and keeps arrays alive while a stream reads them."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

import cupy

R = TypeVar("R")

# Every way to a GPU imports this module first. An older CuPy would fail later and obscurely: 13 has
# no `Stream.from_external`, and before 14.1 a sort that lacks memory gives a wrong order.
if tuple(map(int, cupy.__version__.split(".")[:2])) < (14, 2):
    raise RuntimeError(
        f"kernelops needs CuPy 14.2 or later, but {cupy.__version__} is installed; "
        "uninstall it, and install the cuda12 or the cuda13 extra"
    )


@contextlib.contextmanager
def on_device(index: int) -> Iterator[None]:
    """Make a GPU current by switching the driver's context. CuPy's own `with` ends by selecting the
    previous GPU, by default 0, and since CUDA 12 that creates a context of hundreds of MB."""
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
    """Run `work` with GPU `index` selected, and leave the caller's selection alone."""

    def run() -> R:
        cupy.cuda.runtime.setDevice(index)
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run).result()


@functools.cache
def _context_of(index: int) -> int:
    return int(on_own_thread(index, cupy.cuda.driver.ctxGetCurrent))


class HomeStream:
    """The stream on which an object has allocated its memory.

    Once the object is dropped, the pool hands that memory to this stream's next work. That work
    does not wait for any other stream, which may still have a kernel to run on it.
    """

    def __init__(self, index: int) -> None:
        self._index = index
        self._key = self._current()

    def protect(self, owner: object) -> None:
        """Call this after queueing work that reads the memory of `owner`. If the current stream is
        not the home stream, `owner` stays alive until that work has run."""
        if self._current() != self._key:
            with on_device(self._index):
                keep_until_passed(owner)

    def _current(self) -> int:
        handle: int = cupy.cuda.get_current_stream(self._index).ptr
        return -threading.get_ident() if handle == cupy.cuda.runtime.streamPerThread else handle


def keep_until_passed(arrays: object) -> None:
    """Hold `arrays` until the current stream's work has run, so that no pool reuses them."""
    stream = cupy.cuda.get_current_stream()
    # A wait would break the capture of a graph, whose maker has to keep its inputs anyway.
    if stream.is_capturing():
        return
    event = cupy.cuda.Event(block=True, disable_timing=True)
    event.record(stream)
    _keeper().put((cupy.cuda.runtime.getDevice(), event, arrays))


@functools.cache
def _keeper() -> "SimpleQueue[tuple[int, Any, object]]":
    """Start the thread that releases arrays: a release calls CUDA, which a callback may not."""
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
