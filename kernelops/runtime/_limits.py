"""The two limits of a device: on unfinished work, and on memory."""

import contextlib
import gc
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from .._types import Array
from ._context import context
from ._lifecycle import Worker

# With no work pending, another thread may still be about to drop an array.
_GRACE_SECONDS = 0.05
# A release wakes one thread. The others poll at this interval.
_POLL_SECONDS = 0.005


class PendingCap:
    """Limits unfinished work. Slots are tokens, so a repeated or early release does no harm."""

    def __init__(self, cap: int) -> None:
        self._cap, self._lock = cap, threading.Lock()
        self._taken: set[object] = set()
        self._waiting: dict[object, SimpleQueue[None]] = {}

    def take(self, slot: object) -> None:
        """Wait for a free slot. The caller must give `slot` back even if this raises."""
        while True:
            with self._lock:
                if len(self._taken) < self._cap or context.in_runtime:
                    self._taken.add(slot)
                    return
                self._waiting[slot] = SimpleQueue()
                wake_ups = self._waiting[slot]
            wake_ups.get()

    def give_back(self, slot: object) -> None:
        with self._lock:
            self._taken.discard(slot)
            if self._waiting:
                self._waiting.pop(slot, None)
            if self._waiting and len(self._taken) < self._cap:
                self._waiting.pop(next(iter(self._waiting))).put(None)


class _Block(NamedTuple):
    size: int
    references: tuple[weakref.ref[Any], ...]


class MemoryBudget:
    def __init__(self, limit: int | None) -> None:
        self.peak = self._live = self._releases = 0
        self._limit = limit
        # It is re-entrant, since a finalizer may allocate while this thread holds it.
        self._lock = threading.RLock()
        self._blocks: dict[int, _Block] = {}
        # A freed array is only noted here. A callback in Python would swallow a Ctrl-C.
        self._freed: deque[weakref.ref[Any]] = deque()
        self._wake_ups: SimpleQueue[object] = SimpleQueue()
        _budgets.add(self)

    @property
    def live(self) -> int:
        with self._lock:
            while self._freed:
                key = id(self._freed[0])
                if key in self._blocks:
                    self._live -= self._blocks[key].size
                    self._releases += 1
                    del self._blocks[key]
                del self._freed[0]
            return self._live

    def allocate(self, size: int, make: Callable[[], Array], workers: list[Worker]) -> Array:
        """`workers` are those whose pending work will go on by itself."""
        while True:
            with self._lock:
                if self._fits(size):
                    return self._count(make(), size)
                releases = self._releases
            if self._limit is None or size > self._limit:
                raise self._error(size, "it could never fit")
            if context.in_runtime:
                raise self._error(size, "a callback or an operation cannot wait for memory")
            if not self._wait_for_release(size, releases, workers):
                raise self._error(size, "no pending work can release any")

    def _fits(self, size: int) -> bool:
        live = self.live
        return self._limit is None or live + size <= self._limit

    def _count(self, array: Array, size: int) -> Array:
        # The newest weak reference fires first, so the release is recorded before the wake-up.
        waker = weakref.ref(array, self._wake_ups.put)
        noter = weakref.ref(array, self._freed.append)
        self._blocks[id(noter)] = _Block(size, (waker, noter))
        self._live += size
        if self._live > self.peak:
            self.peak = self._live
        with contextlib.suppress(Empty):  # Take one wake-up for each array, so that none pile up.
            self._wake_ups.get_nowait()
        return array

    def _wait_for_release(self, size: int, releases: int, workers: list[Worker]) -> bool:
        """Return False once all that is pending now has finished, and has released nothing."""

        def has_changed() -> bool:
            return self._fits(size) or self._releases != releases

        goals = [(worker, worker.progress()[1]) for worker in workers]
        busy_at = time.monotonic()
        while time.monotonic() < busy_at + _GRACE_SECONDS:
            if has_changed():
                return True
            with contextlib.suppress(Empty):
                self._wake_ups.get(timeout=_POLL_SECONDS)
            if any(worker.progress()[0] < goal for worker, goal in goals):
                busy_at = time.monotonic()
        gc.collect()  # An array may be held by a cycle alone.
        return has_changed()

    def _error(self, size: int, why: str) -> MemoryError:
        return MemoryError(
            f"cannot allocate {size} bytes: {self.live} of memory_limit={self._limit} are in use, "
            f"and {why}"
        )


_budgets: weakref.WeakSet[MemoryBudget] = weakref.WeakSet()


def _renew_locks() -> None:
    """After a fork, `live` is still read, and a lock's holder may be gone."""
    for budget in _budgets:
        budget._lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
