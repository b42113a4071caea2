"""CUDA's devices, streams and events. A stream runs its work as late as it may: only when somebody
waits for it. So a missing wait gives a wrong result, every time."""

import threading
from collections import deque

_running = threading.RLock()  # The fibers serve one launch at a time.


class _Current(threading.local):
    device, stream = 0, None  # None is the default stream, whose work runs at once.

    def __init__(self):
        self.saved = []


current = _Current()


def enqueue(work):
    with _running:
        current.stream._add(work) if current.stream else work()


def catch_up():
    if current.stream:
        current.stream._run_until(current.stream._added)


class Device:
    def __init__(self, device=None):
        self.id = current.device if device is None else device

    def __enter__(self):
        current.saved.append(current.device)
        current.device = self.id
        return self

    def __exit__(self, *args):
        current.device = current.saved.pop()


class Stream:
    def __init__(self):
        self._device, self._work, self._added, self._done = current.device, deque(), 0, 0

    def __enter__(self):
        assert self._device == current.device, "the stream is of another GPU"
        current.saved.append(current.stream)
        current.stream = self
        return self

    def __exit__(self, *args):
        current.stream = current.saved.pop()

    def wait_event(self, event):
        stream, count = event._place
        self._add(lambda: stream._run_until(count))

    def _add(self, work):
        with _running:
            self._work.append(work)
            self._added += 1

    def _run_until(self, count):
        with _running:
            while self._done < count:
                self._done += 1
                self._work.popleft()()


class Event:
    def __init__(self, block=False, disable_timing=False):
        self._device = current.device

    def record(self, stream=None):
        assert stream._device == self._device, "the event is of another GPU"
        self._place = stream, stream._added

    def synchronize(self):
        stream, count = self._place
        may_finish.wait()
        stream._run_until(count)


# A test clears this to keep the GPU busy.
may_finish = threading.Event()
may_finish.set()
