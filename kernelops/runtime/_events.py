"""Runs a callback once a stream's earlier work has finished, without blocking anyone."""

import threading
from collections.abc import Callable
from typing import Any, Self

from ._callbacks import CallbackQueue, Event
from ._future import Future
from ._lifecycle import Lifecycle
from ._stream import Stream
from ._worker import StreamWorker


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
        self._queues: dict[StreamWorker, CallbackQueue] = {}
        self._free: list[Event] = []
        self._polling, self._lock = True, threading.Lock()
        self._lifecycle = Lifecycle("EventManager")

    def then_execute(self, stream: Stream, callback: Callable[[], Any]) -> Future:
        """Call ``callback()`` once, after all earlier work and all earlier callbacks of `stream`.

        The future gets its result or its exception. If that work failed, the callback is not
        called, and the future gets the work's error.
        """
        if not isinstance(stream, Stream):
            raise TypeError(f"stream must be a Stream, not {type(stream).__name__}")
        if not callable(callback):
            raise TypeError(f"callback must be callable, not {type(callback).__name__}")
        lifecycle = self._lifecycle
        if not (lifecycle.is_open and stream._lifecycle.is_open):
            stream._lifecycle.check()
            lifecycle.check()
        queue = self._queues.get(stream._worker) or self._queue_of(stream)
        # A caller that polls by hand would wait for itself.
        cap = stream._cap if self._polling else None
        slot = object() if cap else None
        try:
            if cap:
                cap.take(slot)
            try:
                event = self._free.pop() if self._free else Event()
            except IndexError:
                event = Event()
            event.future = future = Future(queue.thread)
            event.callback, event.cap, event.slot = callback, cap, slot
            event.marker = stream._worker.last
            queue.recorded.append(event)
            if queue.sleeps:
                queue.notify()
            if queue.stopping and not queue.thread.is_current:
                queue.join()  # `close` ran meanwhile, and may not have seen this event.
                if not future.done():
                    raise lifecycle.closed_error()
        except BaseException:
            queue.notify()
            if cap:
                cap.give_back(slot)
            raise
        return future

    @property
    def queue_size(self) -> int:
        """The number of events that polling has not yet found finished."""
        return sum(len(queue.recorded) for queue in list(self._queues.values()))

    @property
    def free_size(self) -> int:
        """The number of events that wait in the pool for their next use."""
        return len(self._free)

    def stop_polling(self) -> None:
        """Hold callbacks back until `poll_events`, `start_polling` or `close`."""
        self._set_polling(False)

    def start_polling(self) -> None:
        """Run callbacks as they become due. This is the default."""
        self._set_polling(True)

    def poll_events(self) -> int:
        """Hand the callbacks that are due to their threads, and return their number."""
        self._lifecycle.check()
        queues = list(self._queues.values())
        try:
            return sum(queue.collect(asked=True) for queue in queues)
        finally:
            for queue in queues:
                queue.notify()

    def close(self) -> None:
        """Run all pending callbacks, and those that they queue, and then end the threads."""
        self._lifecycle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _queue_of(self, stream: Stream) -> CallbackQueue:
        with self._lock:
            if self._lifecycle.is_stopped:
                raise self._lifecycle.closed_error()
            if stream._worker not in self._queues:
                if self._polling:  # A manager may outlive many devices.
                    for worker in [x for x in self._queues if not x.thread.is_serving]:
                        self._queues.pop(worker).stop()
                queue = CallbackQueue(stream.name, self._free, self._polling)
                self._lifecycle.start(queue)
                if self._lifecycle.is_stopped:  # `close` ran meanwhile, and may not have seen it.
                    queue.stop()
                self._queues[stream._worker] = queue
            return self._queues[stream._worker]

    def _set_polling(self, polling: bool) -> None:
        self._lifecycle.check()
        with self._lock:
            self._polling = polling or not self._lifecycle.is_open
            for queue in self._queues.values():
                queue.set_polling(self._polling)
