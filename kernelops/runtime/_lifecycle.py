"""Whether a device or a manager still takes work. Whatever is open at exit is closed."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable
from typing import Protocol

from ._context import context, warn_if_in_callback


class Worker(Protocol):
    """A thread and its queue."""

    thread: threading.Thread

    def progress(self) -> tuple[int, int]:
        """The number of items finished so far, and the number accepted."""

    def wait_until_idle(self) -> None: ...

    def stop(self) -> None:
        """Finish what is queued, and end the thread."""


class Lifecycle:
    def __init__(self, owner: str, close: Callable[[], None]) -> None:
        self.is_open, self.is_stopped = True, False
        self._owner, self._forked = owner, False
        _open[self] = close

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

    def begin_closing(self, workers: Iterable[Worker]) -> bool:
        """Refuse new work. Return False if there is nothing left to do."""
        if self._forked or self not in _open:
            return False
        warn_if_in_callback()
        if any(worker.thread is threading.current_thread() for worker in workers):
            raise RuntimeError(
                f"a {self._owner}'s own callback or operation cannot wait for it to close"
            )
        self.is_open = False
        return True

    def finish_closing(self, workers: Callable[[], list[Worker]]) -> None:
        """Wait until a whole pass finds nothing new, since any worker may feed another."""

        def progress() -> list[tuple[int, int]]:
            # What reaches a thread that has ended is refused to its sender, and never finishes.
            return [worker.progress() for worker in workers() if worker.thread.is_alive()]

        seen = None
        while (now := progress()) != seen or any(a < b for a, b in now):
            seen = now
            for worker in workers():
                worker.wait_until_idle()
        self.is_stopped = True
        for worker in workers():
            worker.stop()
        _open.pop(self, None)


_open: dict[Lifecycle, Callable[[], None]] = {}


@atexit.register
def _close_all() -> None:
    for close in list(_open.values()):
        close()


def _forget_all() -> None:
    for lifecycle in _open:
        lifecycle.is_open, lifecycle._forked = False, True
    _open.clear()
    context.in_runtime = context.in_callback = False


os.register_at_fork(after_in_child=_forget_all)
