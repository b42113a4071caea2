"""The thread behind a stream, and the operations that it takes."""

import itertools
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

from ._context import RuntimeThread, context
from ._fault import Fault
from ._future import Future
from ._lifecycle import Worker
from ._limits import PendingCap
from ._marker import Marker
from ._platforms import Platform

_NUMBERS = itertools.count()


class Operation:
    __slots__ = ("after", "call", "clears", "event", "future", "marker", "number", "result", "slot")

    def __init__(self, thread: RuntimeThread, call: Callable[[], Any] | None = None) -> None:
        self.call = call  # It holds the arguments, and so keeps their memory alive.
        self.marker, self.number = Marker(thread), next(_NUMBERS)
        self.slot: object = None  # its token in the PendingCap
        self.result = self.event = None
        self.future: Future | None = None
        self.after: Marker | None = None  # in another stream
        self.clears: Fault | None = None

    def run(self) -> None:
        assert self.call
        try:
            self.result = self.call()
        except BaseException as error:
            self.marker.fault = Fault(error, self.number)


class StreamWorker(Worker):
    """A stream's thread. On the CPU it runs each operation; for a GPU it waits for each."""

    def __init__(self, name: str, platform: Platform, cap: PendingCap | None) -> None:
        self._queue: SimpleQueue[tuple[StreamWorker, Operation] | None] = SimpleQueue()
        self.name, self.thread = name, RuntimeThread(name, partial(self._serve, self._queue))
        self.last = Marker(self.thread)
        self.last.settle()
        self.fault: Fault | None = None  # It fails all later work, until it is cleared.
        self.gpu = platform.new_stream()
        self._cap, self._accepted, self._finished, self._stopped = cap, 0, 0, False
        self._lock = threading.RLock()

    def add(self, operation: Operation, other: "StreamWorker | None" = None) -> bool:
        """Return False if the thread has stopped."""
        with self._lock:
            if self._stopped:
                return False
            try:
                if self.gpu:
                    self._launch(operation, other)
            finally:
                self._accepted += 1
                self.last = operation.marker
                self._queue.put((self, operation))
        return True

    def progress(self) -> tuple[int, int]:
        return self._finished, self._accepted

    def wait_until_idle(self) -> None:
        self.last.wait()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._queue.put(None)

    def unreported_fault(self) -> Fault | None:
        """Return the fault if it is unread, or skipped work here since the last synchronize."""
        fault = self.fault
        return fault if fault and (not fault.seen or self.name in fault.skipped_on) else None

    def _launch(self, operation: Operation, other: "StreamWorker | None") -> None:
        """Put the operation on the GPU's stream now, unless it is known to depend on a fault."""
        assert self.gpu
        marker = operation.marker
        marker.fault = _inherited(self.last.fault, operation)
        previous = context.in_runtime
        try:
            context.in_runtime = True
            if other and other.gpu:
                self.gpu.wait_for(other.gpu)
            elif operation.call and not marker.fault:
                self.gpu.run(operation.run)
            operation.event = self.gpu.record()
        except Exception as error:
            marker.fault = marker.fault or Fault(error, operation.number)
        finally:
            context.in_runtime = previous
        fault = marker.fault
        if fault and isinstance(fault.error, KeyboardInterrupt) and not fault.seen:
            fault.seen = True
            raise fault.error  # Ctrl-C was meant for the caller.

    @staticmethod
    def _serve(queue: "SimpleQueue[tuple[StreamWorker, Operation] | None]") -> None:
        """An idle thread holds no worker, whose fault's traceback could keep its device alive."""
        while item := queue.get():
            worker, operation = item
            marker, slot = operation.marker, operation.slot
            worker._pass(operation)
            del item, operation
            worker._finished += 1
            if slot and worker._cap:
                worker._cap.give_back(slot)
            del worker
            marker.settle()
            del marker

    def _pass(self, operation: Operation) -> None:
        marker = operation.marker
        if operation.after:
            operation.after.sleep(SimpleQueue())
        inherited = _inherited(self.fault, operation)
        marker.fault = inherited or marker.fault
        if inherited and operation.call:
            inherited.skipped_on.add(self.name)
        if self.gpu:
            try:
                # Ctrl-C may have come between the launch and its event.
                self.gpu.finish(operation.event or self.gpu.record())
            except Exception as error:
                marker.fault = marker.fault or Fault(error, operation.number)
        elif operation.call and not marker.fault:
            operation.run()
        self.fault, operation.call, marker.is_passed = marker.fault, None, True
        if operation.future:
            operation.future._finish(None if self.fault else operation.result, self.fault)


def _inherited(earlier: Fault | None, operation: Operation) -> Fault | None:
    own = None if earlier is operation.clears else earlier
    return own or (operation.after.fault if operation.after else None)
