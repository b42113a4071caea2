"""The callbacks of one stream, and the thread that runs them.

Producers take no lock: with many of them, handing a lock around costs more than a callback. The
thread sleeps on a queue of wake-ups. It sets `sleeps` and then checks for work once more, while a
producer appends and then checks `sleeps`, so no wake-up is lost.
"""

import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeAlias

from ._context import RuntimeThread, context
from ._fault import Fault
from ._future import Future
from ._lifecycle import Worker
from ._limits import PendingCap
from ._marker import Marker

# A burst must not keep its memory for ever.
_MOST_FREE_EVENTS = 1 << 14


class Event:
    __slots__ = ("callback", "cap", "future", "marker", "slot")
    callback: Callable[[], Any]
    cap: PendingCap | None
    future: Future
    marker: Marker
    slot: object  # its token in the PendingCap


_Call: TypeAlias = tuple[Callable[[], Any], Future, Fault | None, PendingCap | None, object]


class CallbackQueue(Worker):
    def __init__(self, name: str, free: list[Event], polling: bool) -> None:
        self.recorded: deque[Event] = deque()  # Their work may not be done.
        self._stream, self.sleeps, self.polling = name, False, polling
        self._due: deque[_Call] = deque()
        self._free, self._collected, self._finished, self.stopping = free, 0, 0, False
        self._collecting, self._awaiting_idle = threading.Lock(), list[Marker]()
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self.thread = RuntimeThread(f"{name} callbacks", self._serve)

    def notify(self) -> None:
        self.sleeps = False
        self._wake_ups.put(None)

    def set_polling(self, polling: bool) -> None:
        with self._collecting:
            self.polling = polling
        self.notify()

    def collect(self, asked: bool = False) -> int:
        """Pass the events whose work is done on to the thread, and return their number."""
        recorded, due, count = self.recorded, self._due, 0
        with self._collecting:
            while (asked or self.polling) and recorded and recorded[0].marker.is_passed:
                event = recorded[0]
                call = event.callback, event.future, event.marker.fault, event.cap, event.slot
                del recorded[0], event.callback, event.future, event.marker
                self._collected += 1
                due.append(call)
                del call
                if len(self._free) < _MOST_FREE_EVENTS:
                    self._free.append(event)
                count += 1
        return count

    def progress(self) -> tuple[int, int]:
        with self._collecting:
            return self._finished, self._collected + len(self.recorded)

    def wait_until_idle(self) -> None:
        idle = Marker(self.thread)
        self._awaiting_idle.append(idle)
        self.set_polling(True)
        if self.stopping:
            self.thread.join()
        else:
            idle.wait()

    def stop(self) -> None:
        self.stopping = self.polling = True
        self.notify()

    def _serve(self) -> None:
        context.in_callback = True
        while True:
            self.collect()
            while self._due:
                self._run_next()
            stopping, self.sleeps = self.stopping, True
            with self._collecting:
                oldest = self.recorded[0].marker if self.recorded and self.polling else None
                idle = not self.recorded and not self._due
            while idle and self._awaiting_idle:
                self._awaiting_idle.pop().settle()
            if idle and stopping:
                return
            if oldest:
                self.sleeps = False  # Later events cannot be due before this one.
                oldest.sleep(self._wake_ups)
                del oldest
            else:
                self._wake_ups.get()

    def _run_next(self) -> None:
        callback, future, fault, cap, slot = self._due.popleft()
        result = None
        if fault:
            fault.skipped_on.add(self._stream)
        else:
            try:
                result = callback()
            except BaseException as error:
                fault = Fault(error, source="a callback")
        del callback
        future._finish(result, fault)
        del future, result, fault
        self._finished += 1
        if cap:
            cap.give_back(slot)
