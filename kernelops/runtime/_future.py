"""The future of an operation or a callback."""

import concurrent.futures
import contextlib
import logging
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from ._context import RuntimeThread, context, warn_if_in_callback
from ._fault import Fault
from ._marker import Marker

StandardFuture = concurrent.futures.Future


class Future(StandardFuture[Any]):
    """A standard future whose methods take no lock.

    The standard methods take a `Condition`, which Ctrl-C can leave held: the stream would then hang
    as it finishes the future. Making one also costs more than all the rest of a callback. So the
    standard state is made only once `concurrent.futures.wait` or `as_completed` asks for it.
    """

    def __init__(self, finisher: RuntimeThread) -> None:
        self._finisher = finisher
        self._is_done = self._has_standard_state = False
        self._value: Any = None
        self._fault: Fault | None = None
        self._markers: list[Marker] = []  # one for each thread that waits
        self._on_done: list[Callable[[], object]] = []

    def __getattr__(self, name: str) -> Any:
        standard: StandardFuture[Any] = StandardFuture()
        if name not in vars(standard):
            raise AttributeError(f"a future has no attribute {name!r}")
        self._has_standard_state = True
        standard.set_running_or_notify_cancel()
        if self._is_done:
            self._copy_outcome(standard)
        for field, value in vars(standard).items():
            vars(self).setdefault(field, value)
        return vars(self)[name]

    def __repr__(self) -> str:
        return f"<Future {'finished' if self._is_done else 'running'} on {self._finisher.name}>"

    def cancel(self) -> bool:
        return False

    def cancelled(self) -> bool:
        return False

    def running(self) -> bool:
        return not self._is_done

    def done(self) -> bool:
        return self._is_done

    def result(self, timeout: float | None = None) -> Any:
        if self.exception(timeout) is None:
            return self._value
        assert self._fault
        try:
            raise self._fault.error
        finally:
            del self  # A traceback would otherwise make a cycle with its own future.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self._is_done and timeout != 0:
            self._wait(timeout)
        if not self._is_done:
            raise TimeoutError
        return self._fault.read() if self._fault else None

    def add_done_callback(self, fn: Callable[[Self], object]) -> None:
        call = partial(fn, self)
        if not self._is_done:
            self._on_done.append(call)
            if not self._is_done:
                return
            try:
                self._on_done.remove(call)
            except ValueError:  # The finishing thread has taken the call.
                return
        _call_and_log(call, Exception)

    def _get_snapshot(self) -> tuple[bool, bool, Any, BaseException | None]:
        """Python 3.15's asyncio calls this in place of `exception`, so it too counts as a read."""
        if not self._is_done:
            return False, False, None, None
        return True, False, self._value, self.exception()

    def _wait(self, timeout: float | None) -> None:
        warn_if_in_callback()
        if self._finisher.is_current:
            raise RuntimeError("this future can only finish after the code that waits for it")
        if not self._finisher.is_serving and not self._is_done:
            raise RuntimeError("this future belongs to the process before the fork")
        marker = Marker(self._finisher)
        self._markers.append(marker)
        try:
            if not self._is_done:
                marker.wait(timeout)
        finally:
            self._markers.remove(marker)

    def _finish(self, value: Any, fault: Fault | None) -> None:
        self._value, self._fault = value, fault
        self._is_done = True
        if self._has_standard_state:
            self._copy_outcome(self)
        if self._markers:
            for marker in self._markers.copy():
                marker.settle()
        if self._on_done:
            self._call_back()

    def _copy_outcome(self, standard: StandardFuture[Any]) -> None:
        # The state may have been made just now, with the outcome in it.
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            if self._fault:
                standard.set_exception(self._fault.error)
            else:
                standard.set_result(self._value)

    def _call_back(self) -> None:
        previous, context.in_callback = context.in_callback, True
        with contextlib.suppress(IndexError):
            while True:
                # Even SystemExit must not end a stream's thread.
                _call_and_log(self._on_done.pop(0), BaseException)
        context.in_callback = previous


def _call_and_log(call: Callable[[], object], caught: type[BaseException]) -> None:
    try:
        call()
    except caught:
        logging.getLogger("concurrent.futures").exception("a future's callback raised")
