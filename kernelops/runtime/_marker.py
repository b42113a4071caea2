"""A point that one of the runtime's threads will pass, and the waits for it."""

import contextlib
import os
import threading
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from ._context import RuntimeThread, context
from ._fault import Fault


class Marker:
    """A point in a thread's work. It holds no array or future, so keeping it costs no memory."""

    __slots__ = ("_listeners", "fault", "finisher", "is_passed", "is_settled")

    def __init__(self, finisher: RuntimeThread) -> None:
        self.finisher = finisher
        self.fault: Fault | None = None
        self.is_passed = False  # The work is done, and `fault` is final.
        self.is_settled = False  # Its future is finished too, and the stream has let go of it.
        self._listeners: list[SimpleQueue[None]] = []

    def settle(self) -> None:
        self.is_passed = self.is_settled = True
        while self._listeners:
            self._listeners.pop().put(None)

    def wait(self, timeout: float | None = None) -> None:
        """Return once it has settled, or after `timeout`. Raise where it never could."""
        wake_ups: SimpleQueue[None] = SimpleQueue()
        if timeout is None and context.in_runtime:
            self.sleep(wake_ups, can_fail=True)
        elif self._listen(wake_ups):
            with contextlib.suppress(Empty):
                wake_ups.get(timeout=timeout if timeout is None else max(timeout, 0))

    def sleep(self, wake_ups: SimpleQueue[None], can_fail: bool = False) -> None:
        """Sleep until this settles or another wake-up comes. Record the wait, to find cycles."""
        if not self._listen(wake_ups):
            return
        wait = _Wait(self, wake_ups, can_fail)
        thread = threading.current_thread()
        try:
            with _lock:
                _waits[thread] = wait
                _break_cycle(thread)
            wake_ups.get()
        finally:
            with _lock:
                _waits.pop(thread, None)
        if wait.has_failed:
            raise RuntimeError(
                f"{thread.name} cannot wait for {self.finisher.name}, which is waiting for it"
            )

    def _listen(self, wake_ups: SimpleQueue[None]) -> bool:
        """Return whether to wait. Each side writes and then reads, so no wake-up is lost."""
        if not self.is_settled:
            self._listeners.append(wake_ups)
        return not self.is_settled


@dataclass(slots=True)
class _Wait:
    marker: Marker
    wake_ups: SimpleQueue[None]
    can_fail: bool  # True for the user's waits, and False for those that order the runtime's work.
    has_failed: bool = False


_waits: dict[threading.Thread, _Wait] = {}
_lock = threading.RLock()


def _break_cycle(first: threading.Thread) -> None:
    """Fail one of the user's waits in a deadlock. The runtime's own waits never form a cycle."""
    chain: list[_Wait] = []
    thread = first
    while (wait := _waits.get(thread)) and not (wait.marker.is_settled or wait.has_failed):
        chain.append(wait)
        thread = wait.marker.finisher
        if thread is first:
            victim = next(x for x in chain if x.can_fail)
            victim.has_failed = True
            victim.wake_ups.put(None)


def _forget_waits() -> None:
    global _lock
    _lock = threading.RLock()
    _waits.clear()


os.register_at_fork(after_in_child=_forget_waits)
