"""Whether a device or a manager still takes work. Whatever is open at exit is closed."""

import atexit
import multiprocessing.util
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import Protocol

from ._context import RuntimeThread, context, warn_if_in_callback
from ._fault import Fault


class Worker(Protocol):
    """A thread and its queue."""

    thread: RuntimeThread

    def progress(self) -> tuple[int, int]:
        """The number of items finished so far, and the number accepted."""

    def wait_until_idle(self) -> None: ...

    def stop(self) -> None:
        """Let the thread end after what is queued. Garbage collection may call this."""

    def join(self) -> None:
        self.thread.join()

    def unreported_fault(self) -> Fault | None:
        """Only a stream has one: a callback's error goes to its future, and skips no other work."""
        return None


class Lifecycle:
    """An open or closed state. Only what can queue work holds it, so `__del__` stops workers."""

    def __init__(self, owner: str, events: "Lifecycle | None" = None) -> None:
        self.is_open, self.is_stopped = True, False
        self.warns_if_dropped = True
        self._owner, self._events = owner, events
        self._own_workers: list[Worker] = []
        self._is_closed = self._forked = False
        _lifecycles[id(self)] = self

    def start(self, worker: Worker) -> None:
        try:
            worker.thread.start()
            self._own_workers.append(worker)
            _workers[id(worker)] = worker
        except BaseException:  # After Ctrl-C, the thread may run with nobody to end it.
            worker.stop()
            raise

    def workers(self, callbacks: bool = True) -> list[Worker]:
        return self._own_workers + (self._events.workers() if callbacks and self._events else [])

    def check(self) -> None:
        """While `close` drains, callbacks and operations may still add work."""
        if not self.is_open:
            if self._forked:
                raise RuntimeError(
                    f"this {self._owner} belongs to the process before the fork; make a new one"
                )
            if self.is_stopped or not context.in_runtime:
                raise self.closed_error()

    def closed_error(self) -> RuntimeError:
        return RuntimeError(f"this {self._owner} is closed")

    def close(self) -> list[Fault]:
        """Return the errors that the program has yet to hear of."""
        if self._forked or self._is_closed:
            return []
        warn_if_in_callback()
        if any(worker.thread.is_current for worker in self.workers()):
            raise RuntimeError(
                f"a {self._owner}'s own callback or operation cannot wait for it to close"
            )
        self.is_open = False
        _drain(self.workers)
        self.is_stopped = True
        for worker in self.workers():
            worker.stop()
            worker.join()
        if self._events:
            self._events.close()
        self._is_closed = True
        faults = (worker.unreported_fault() for worker in self._own_workers)
        return list(dict.fromkeys(filter(None, faults)))

    def __del__(self) -> None:
        if self._forked or self._is_closed or not self._own_workers:
            return
        for worker in self._own_workers:
            worker.stop()
        if self.warns_if_dropped:
            message = f"unclosed {self._owner}; call close(), or use it in a `with` block"
            warnings.warn(message, ResourceWarning, stacklevel=2)


_lifecycles: weakref.WeakValueDictionary[int, Lifecycle] = weakref.WeakValueDictionary()
# A worker lives while it has work, which may be after its device was dropped.
_workers: weakref.WeakValueDictionary[int, Worker] = weakref.WeakValueDictionary()


def _drain(workers: Callable[[], Iterable[Worker]]) -> None:
    """Wait until a whole pass finds nothing new, since any worker may feed another."""

    def serving() -> list[Worker]:
        # Work that reaches an ended thread is refused, and never counts as finished.
        return [worker for worker in workers() if worker.thread.is_serving]

    seen = None
    while (now := [x.progress() for x in serving()]) != seen or any(a < b for a, b in now):
        seen = now
        for worker in serving():
            worker.wait_until_idle()


@atexit.register
def _close_all() -> None:
    lifecycles = list(_lifecycles.copy().values())
    for lifecycle in lifecycles:
        lifecycle.is_open = False
    _drain(lambda: _workers.copy().values())
    for lifecycle in lifecycles:
        for fault in lifecycle.close():
            fault.warn()


def _close_after_other_threads() -> None:
    def others() -> list[threading.Thread]:
        live = (x for x in threading.enumerate() if not x.daemon and x.is_alive())
        return [x for x in live if x is not threading.current_thread()]

    def close() -> None:
        while threads := others():
            threads[0].join()
        _close_all()

    if others():
        threading.Thread(target=close, name="kernelops exit").start()
    else:
        close()


def _close_as_a_child_ends(_: object = None) -> None:
    """multiprocessing ends a forked child without `atexit`. Its queues close at priority 10."""
    multiprocessing.util.Finalize(None, _close_after_other_threads, exitpriority=100)


def _forget_all() -> None:
    for lifecycle in _lifecycles.values():
        lifecycle.is_open, lifecycle._forked = False, True
    _workers.clear()
    context.in_runtime = context.in_callback = False


os.register_at_fork(after_in_child=_forget_all)
multiprocessing.util.register_after_fork(Lifecycle, _close_as_a_child_ends)
if multiprocessing.parent_process():
    _close_as_a_child_ends()
