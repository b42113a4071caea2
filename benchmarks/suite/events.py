"""The overhead of streams and of the event manager."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .harness import DEVICES, Program, ProgramBenchmark, Work, checks, kernelops

MEMORY_LIMIT = 1 << 26


class Counter:
    """Callbacks call `add`, from any thread."""

    def __init__(self) -> None:
        self._marks: list[None] = []
        self.add = partial(self._marks.append, None)

    def expect(self, count: int) -> None:
        if len(self._marks) != count:
            raise checks.WrongAnswer(f"{len(self._marks)} callbacks ran, not {count}")
        self._marks.clear()


class NoOps:
    """`queue` takes a callback, and returns a future that finishes no earlier than it."""

    def __init__(self, queue: Callable[[Callable[[], None]], Any]) -> None:
        self._queue, self._counter = queue, Counter()

    @classmethod
    def on(cls, device: Any) -> "NoOps":
        return cls(partial(device.events.then_execute, device.compute))

    def produce(self, count: int) -> None:
        queue, callback = self._queue, self._counter.add
        for _ in range(count - 1):
            queue(callback)
        queue(callback).result()

    def check(self, total: int) -> None:
        self._counter.expect(total)


class AddChain:
    """A round copies two inputs up, adds them again and again, and copies the last sum back.

    With `stamps`, each round adds futures of the time before each stage, and after the last.
    """

    def __init__(self, device: Any, elements: int, adds: int, event_after_add: bool) -> None:
        self.stamps: list[list[Any]] | None = None
        self._device, self._adds, self._event_after_add = device, adds, event_after_add
        self._counter = Counter()
        *self._host, self._result = (device.pinned_empty(elements, "float32") for _ in range(3))
        self._host[0][:], self._host[1][:] = np.arange(elements), 1.5 * np.arange(elements)
        self._expected = np.add(*self._host, dtype=float).astype("float32")
        self._result.fill(np.nan)
        self._inputs = [device.empty(elements, "float32") for _ in self._host]

    def produce(self, count: int) -> None:
        for _ in range(count):
            futures = self._queue_round()
        for future in futures:
            future.result()

    def check(self, total: int) -> None:
        self._counter.expect(total * (1 + self._adds * self._event_after_add))
        checks.equal(self._result, self._expected)
        self._result.fill(np.nan)

    def _queue_round(self) -> list[Any]:
        device, futures, stamps = self._device, [], []
        then_execute = device.events.then_execute

        def stamp(stream: Any) -> None:
            if self.stamps is not None:
                stamps.append(then_execute(stream, time.perf_counter))

        device.h2d.wait_for(device.compute)
        stamp(device.h2d)
        for on_device, on_host in zip(self._inputs, self._host, strict=True):
            device.h2d.copy(on_device, on_host)
        stamp(device.h2d)
        device.compute.wait_for(device.h2d)
        for _ in range(self._adds):
            total = device.empty(len(self._result), "float32")
            device.compute.submit(kernelops.add, *self._inputs, out=total)
            if self._event_after_add:
                futures = [then_execute(device.compute, self._counter.add)]
        stamp(device.compute)
        device.d2h.wait_for(device.compute)
        device.d2h.copy(self._result, total)
        stamp(device.d2h)
        if self.stamps is not None:
            self.stamps.append(stamps)
        return [*futures, then_execute(device.d2h, self._counter.add)]


def _no_ops(threads: int, pending_cap: int = 0) -> Program:
    work = Work(1, "callbacks", flop=0, read=0, written=0)
    return Program(NoOps.on, threads, work, {"pending_cap": pending_cap}, least=8000 // threads)


class EventNoOps(ProgramBenchmark):
    """Every thread queues counting callbacks on one idle stream."""

    params = ([4, 8, 32], DEVICES)

    def case(self, threads: int, device: str) -> Program:
        return _no_ops(threads)


class EventPendingCap(ProgramBenchmark):
    """The same from four threads, which a cap holds back."""

    params = ([4, 64, 1024], DEVICES)

    def case(self, pending_cap: int, device: str) -> Program:
        return _no_ops(4, pending_cap)


class EventAddChain(ProgramBenchmark):
    """Rounds of copy, add and copy back, from threads that share a device and its memory limit."""

    params = ([1024, 1 << 20], [1, 10, 100], [False, True], [1, 2, 8], DEVICES)

    def case(
        self, elements: int, adds_per_round: int, event_after_add: bool, threads: int, device: str
    ) -> Program:
        size, adds = 4 * elements, adds_per_round
        work = Work(1, "rounds", adds * elements, (2 * adds + 3) * size, (adds + 3) * size)
        chain = partial(AddChain, elements=elements, adds=adds, event_after_add=event_after_add)
        return Program(chain, threads, work, {"memory_limit": MEMORY_LIMIT})
