"""Runs a callback once a stream's earlier work has finished, without blocking anyone."""

import threading
from collections.abc import Callable
from typing import Any, Self

from ._future import Future
from ._lane import Event, Lane
from ._lifecycle import Lifecycle, Worker
from ._stream import Stream


class EventManager:
    """Calls back after work on streams. Each `Device` has one, as its `events`.

    Each stream's callbacks have a thread of their own. It sleeps until the oldest is due, so
    polling costs nothing while nothing happens.

    Examples
    --------
    >>> from kernelops.runtime import Device
    >>> with Device("cpu") as device:
    ...     device.events.then_execute(device.compute, lambda: "done").result()
    'done'
    """

    def __init__(self) -> None:
        self._lanes: dict[Stream, Lane] = {}
        self._free: list[Event] = []
        self._polling, self._lock = True, threading.Lock()
        self._lifecycle = Lifecycle("EventManager", self.close)

    def then_execute(self, stream: Stream, callback: Callable[[], Any]) -> Future:
        """Call ``callback()`` once, after all earlier work and all earlier callbacks of `stream`.

        The future gets its result or its exception. If that work failed, the callback is not
        called, and the future gets the work's error.
        """
        if not (isinstance(stream, Stream) and callable(callback)):
            raise _wrong_type(stream, callback)
        lifecycle = self._lifecycle
        if not (lifecycle.is_open and stream._lifecycle.is_open):
            stream._lifecycle.check()
            lifecycle.check()
        lane = self._lanes.get(stream) or self._lane_of(stream)
        # A caller that polls by hand would wait for itself.
        cap = stream._cap if self._polling else None
        if cap:
            cap.take()
        try:
            event = self._free.pop() if self._free else Event()
        except IndexError:
            event = Event()
        event.callback, event.cap, event.marker = callback, cap, stream._worker.last
        event.future = future = Future(lane.thread)
        lane.recorded.append(event)
        if lane.sleeps:
            lane.ring()
        if lane.stopping and lane.thread is not threading.current_thread():
            lane.thread.join()  # `close` came in between. Its last look may have missed this.
            if not future.done():
                if cap:
                    cap.give_back()
                raise lifecycle.closed_error()
        return future

    @property
    def queue_size(self) -> int:
        """The number of events that polling has not yet found finished."""
        return sum(len(lane.recorded) for lane in list(self._lanes.values()))

    @property
    def free_size(self) -> int:
        """The number of events that wait in the pool for their next use."""
        return len(self._free)

    def stop_polling(self) -> None:
        """Hold callbacks back until `poll_events`, `start_polling` or `close`."""
        self._set_polling(False)

    def start_polling(self) -> None:
        """Run callbacks as they become due. A new manager does."""
        self._set_polling(True)

    def poll_events(self) -> int:
        """Hand the callbacks that are due to their threads, and return their number."""
        self._lifecycle.check()
        total = 0
        for lane in list(self._lanes.values()):
            if count := lane.collect(asked=True):
                total += count
                lane.ring()
        return total

    def close(self) -> None:
        """Run all pending callbacks, and those that they queue, and then end the threads."""
        if self._lifecycle.begin_closing(self._workers()):
            self._lifecycle.finish_closing(self._workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _workers(self) -> list[Worker]:
        with self._lock:
            return list(self._lanes.values())

    def _lane_of(self, stream: Stream) -> Lane:
        with self._lock:
            if self._lifecycle.is_stopped:
                raise self._lifecycle.closed_error()
            if stream not in self._lanes:
                self._lanes[stream] = Lane(stream.name, self._free, self._polling)
            return self._lanes[stream]

    def _set_polling(self, polling: bool) -> None:
        self._lifecycle.check()
        with self._lock:
            self._polling = polling or not self._lifecycle.is_open
            for lane in self._lanes.values():
                lane.set_polling(self._polling)


def _wrong_type(stream: object, callback: object) -> TypeError:
    if isinstance(stream, Stream):
        return TypeError(f"callback must be callable, not {type(callback).__name__}")
    return TypeError(f"stream must be a Stream, not {type(stream).__name__}")
