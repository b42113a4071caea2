"""A `concurrent.futures.Future` that is cheap to make and to finish.

The standard one builds a condition variable, which costs more than all the rest of a callback.
These share one. That relies on the attributes that `concurrent.futures.wait` reads, and
tests/runtime/test_futures.py guards them.
"""

import concurrent.futures
import logging
import os
import threading
from dataclasses import dataclass
from typing import Any

from ._context import context, warn_if_in_callback


@dataclass(eq=False)
class Fault:
    """The error of one operation, which all that depends on it shares."""

    error: BaseException
    seen: bool = False


class Future(concurrent.futures.Future[Any]):
    _lock = threading.RLock()
    _condition = threading.Condition(_lock)
    _state = "RUNNING"  # From the start, so that it cannot be cancelled.
    _result = None
    _exception = None
    _fault: Fault | None = None

    def __init__(self, finisher: threading.Thread) -> None:
        self._finisher = finisher
        self._waiters = []
        self._done_callbacks: list[Any] = []

    def result(self, timeout: float | None = None) -> Any:
        self._wait(timeout)
        try:
            return super().result(0)
        finally:
            del self  # A traceback would otherwise make a cycle with its own future.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._wait(timeout)
        return super().exception(0)

    def _wait(self, timeout: float | None) -> None:
        if self._state == "RUNNING" and timeout != 0:
            warn_if_in_callback()
            if self._finisher is threading.current_thread():
                raise RuntimeError("this future can only finish after the code that waits for it")
            if not self._finisher.is_alive() and not self.done():
                raise RuntimeError("this future belongs to the process before the fork")
            concurrent.futures.wait([self], timeout)
        if self._fault:
            self._fault.seen = True

    def _finish(self, result: Any, fault: Fault | None) -> None:
        with self._lock:
            if fault:
                self._fault, self._exception = fault, fault.error
            self._result, self._state = result, "FINISHED"
            for waiter in self._waiters:
                (waiter.add_exception if fault else waiter.add_result)(self)
        if self._done_callbacks:
            self._call_back()

    def _call_back(self) -> None:
        previous, context.in_callback = context.in_callback, True
        for callback in self._done_callbacks:
            try:
                callback(self)
            except BaseException:  # Even SystemExit must not end a stream's thread.
                logging.getLogger("concurrent.futures").exception("a callback of %r raised", self)
        self._done_callbacks.clear()
        context.in_callback = previous


def _renew_lock() -> None:
    Future._lock = threading.RLock()
    Future._condition = threading.Condition(Future._lock)


os.register_at_fork(after_in_child=_renew_lock)
