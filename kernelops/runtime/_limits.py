"""The two limits of a device: on unfinished work, and on memory."""

import gc
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from ._context import context
from ._lifecycle import Worker

# With no work pending, another thread may still be about to drop an array.
_GRACE_SECONDS = 0.05


class PendingCap:
    def __init__(self, cap: int) -> None:
        self._free = cap
        self._lock = threading.Lock()
        self._freed = threading.Condition(self._lock)
        self._waiting = 0

    def take(self) -> None:
        with self._lock:
            while self._free <= 0 and not context.in_runtime:
                self._waiting += 1
                try:
                    self._freed.wait()
                except BaseException:
                    self._freed.notify()  # in case this one was woken, and then interrupted
                    raise
                finally:
                    self._waiting -= 1
            self._free -= 1

    def give_back(self) -> None:
        with self._lock:
            self._free += 1
            if self._waiting and self._free > 0:
                self._freed.notify()


class MemoryBudget:
    def __init__(self, limit: int | None, workers: Callable[[], list[Worker]]) -> None:
        """`workers` gives those whose pending work will go on by itself."""
        self.live = self.peak = 0
        self._limit, self._workers, self._releases = limit, workers, 0
        # It is re-entrant, since the collector may free an array while this thread holds it.
        self._released = threading.Condition()
        self._arrays: dict[int, tuple[weakref.ref[Any], int]] = {}
        _budgets.add(self)

    def allocate(self, size: int, make: Callable[[], Any]) -> Any:
        while not self._reserve(size):
            if self._limit is None or size > self._limit:
                raise self._error(size, "it could never fit")
            if context.in_runtime:
                raise self._error(size, "a callback or an operation cannot wait for memory")
            if not self._wait_for_release(size):
                raise self._error(size, "no pending work can release any")
        try:
            array = make()
        except BaseException:
            self._release(size)
            raise
        with self._released:
            self.peak = max(self.peak, self.live)
        reference = weakref.ref(array, self._forget)
        self._arrays[id(reference)] = reference, size
        return array

    def _fits(self, size: int) -> bool:
        return self._limit is None or self.live + size <= self._limit

    def _reserve(self, size: int) -> bool:
        with self._released:
            if fits := self._fits(size):
                self.live += size
            return fits

    def _wait_for_release(self, size: int) -> bool:
        """Return False once all that is pending now has finished, and has released nothing."""
        releases, goals = self._releases, [(x, x.progress()[1]) for x in self._workers()]
        busy_at = time.monotonic()
        while time.monotonic() < busy_at + _GRACE_SECONDS:
            with self._released:
                if self._releases != releases or self._fits(size):
                    return True
                self._released.wait(_GRACE_SECONDS / 2)
            if any(worker.progress()[0] < goal for worker, goal in goals):
                busy_at = time.monotonic()
        gc.collect()  # An array may be held by a cycle alone.
        return self._releases != releases

    def _forget(self, reference: weakref.ref[Any]) -> None:
        self._release(self._arrays.pop(id(reference))[1])

    def _release(self, size: int) -> None:
        with self._released:
            self.live -= size
            self._releases += 1
            self._released.notify_all()

    def _error(self, size: int, why: str) -> MemoryError:
        return MemoryError(
            f"cannot allocate {size} bytes: {self.live} of memory_limit={self._limit} are in use, "
            f"and {why}"
        )


_budgets: weakref.WeakSet[MemoryBudget] = weakref.WeakSet()


def _renew_locks() -> None:
    """After a fork, arrays are still freed, and a lock's holder may be gone."""
    for budget in _budgets:
        budget._released = threading.Condition()


os.register_at_fork(after_in_child=_renew_locks)
