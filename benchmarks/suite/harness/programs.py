"""Benchmarks of `kernelops.runtime`: threads feed one device, until all have been called back."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from .benchmark import TimedGrid
from .case import Work
from .config import Loop
from .library import find, skipping_what_is_newer


class Producer(Protocol):
    def produce(self, count: int) -> None:
        """Queue that many units of work, and wait until their callbacks have run."""

    def check(self, total: int) -> None:
        """Raise WrongAnswer unless that many units have run rightly since the last check."""


@dataclass(frozen=True)
class Program:
    """``producer(Device(name, **options))``, on `producers` threads. `work` is that of one unit."""

    producer: Callable[[Any], Producer]
    producers: int
    work: Work
    options: Mapping[str, Any] = field(default_factory=dict)
    # The fewest units of a thread in a sample, so that starting it does not count.
    least: int = 1
    operation: ClassVar[str] = "runtime.Device"
    threads: ClassVar[None] = None


def run_producers(producer: Producer, threads: int, count: int) -> float:
    """Return the seconds in which each of the threads produces `count` units, and check them."""
    starts: list[float] = []
    gate = threading.Barrier(threads, lambda: starts.append(time.perf_counter()))

    def run(_: int) -> float:
        gate.wait()
        producer.produce(count)
        return time.perf_counter()

    with ThreadPoolExecutor(threads) as pool:
        end = max(pool.map(run, range(threads)))
    producer.check(threads * count)
    return end - starts[0]


class ProgramBenchmark(TimedGrid):
    """Tracks a sample's time over the units of all threads. Each sample is checked."""

    def setup(self, *values: Any) -> None:
        super().setup(*values)
        self.slow_time /= self._case.producers  # The shortest sample has a unit from each thread.
        # One batch is the whole warm-up. A longer sample would spread the start of its threads
        # over more units, and so put a step into the stored series.
        self.warmup_time = 0

    @contextmanager
    def open_loop(self, inputs: tuple[Any, ...], check: bool) -> Iterator[Loop]:
        program: Program = self._case
        with (
            skipping_what_is_newer(),
            find(program.operation)(self._device_name, **program.options) as device,
        ):
            producer, threads = program.producer(device), program.producers

            def loop(number: int) -> float:
                count = max(round(number / threads), program.least)
                return run_producers(producer, threads, count) * number / (threads * count)

            yield loop
