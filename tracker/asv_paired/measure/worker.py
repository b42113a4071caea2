"""One build's process for one case. It runs in the benchmark environment, when it is told to."""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

# Short slices cancel more noise: the machine changes less between one and the next.
SLICE_SECONDS = 0.00025
WARM_UP_SECONDS = 0.004
# A call this long needs no warm-up at all.
LONG_SECONDS = 0.3


class Skipped(Exception):
    pass


class Case:
    """An asv_runner benchmark with its parameters set, and the inputs that all builds share."""

    def __init__(self, benchmark: Any, values: tuple[Any, ...]) -> None:
        self.benchmark = benchmark
        self.grid = getattr(benchmark.func, "__self__", benchmark.func)
        self.has_loop = hasattr(self.grid, "open_loop")
        self.inputs = self.grid.shared_inputs(*values) if self.has_loop else ()

    @contextlib.contextmanager
    def open(self, check: bool) -> Iterator[Callable[[int], float]]:
        """Give a loop. A plain asv benchmark measures itself."""
        if self.benchmark.setup_cache_key is not None:
            self.benchmark.set_cache(self.benchmark.do_setup_cache())
        if self.benchmark.do_setup():
            raise Skipped
        if self.has_loop:
            with self.grid.open_loop(self.inputs, check) as loop:
                yield loop
        else:
            yield lambda _: _value_of(self.benchmark.do_run())
        self.benchmark.do_teardown()


def use_build(folder: str) -> None:
    sys.modules.pop("kernelops", None)
    sys.path.insert(0, folder)
    os.environ["PYTHONPATH"] = folder  # for the processes that a benchmark starts


def work(load: Callable[[], Case], check: bool, known: float, coordinator: Connection) -> None:
    """Each message in is the core for a slice, or None for the end. Each reply has a kind."""
    try:
        case = load()
        with case.open(check) as loop:
            coordinator.send(("ready", case.has_loop))
            number = 0 if case.has_loop and known < LONG_SECONDS else 1
            while (core := coordinator.recv()) is not None:
                _move_to(core)
                if not number:
                    number = _warm_up(loop)
                    coordinator.send(("warm", None))
                    continue
                if number > 1:  # The other build has just had the caches.
                    loop(-(-number // 4))
                coordinator.send(("value", loop(number) / number))
        coordinator.send(("done", None))
    except Skipped:
        coordinator.send(("skipped", None))
    except Exception as error:
        coordinator.send(("failed", f"{type(error).__name__}: {error}"))


def _warm_up(loop: Callable[[int], float]) -> int:
    """Return the number of calls in a slice."""
    number, deadline = 1, time.perf_counter() + WARM_UP_SECONDS
    while True:
        seconds = loop(number) / number
        if time.perf_counter() > deadline and (number > 1 or seconds > WARM_UP_SECONDS):
            return max(round(SLICE_SECONDS / seconds), 1)
        number *= 2


def _move_to(core: int) -> None:
    """Shared cores differ in speed from moment to moment, so both builds start on the same one.

    The other threads keep off it: the system would at times wake them there, and halve the speed.
    """
    if core < 0 or len(allowed := os.sched_getaffinity(0)) < 2 or core not in allowed:
        return
    os.sched_setaffinity(0, {core})
    for thread in set(map(int, os.listdir("/proc/self/task"))) - {threading.get_native_id()}:
        with contextlib.suppress(OSError):  # It has ended.
            os.sched_setaffinity(thread, allowed - {core})
    os.sched_setaffinity(0, allowed)


def _value_of(result: Any) -> float:
    value = float(min(result["samples"]) if isinstance(result, dict) else result)
    if math.isnan(value):
        raise Skipped
    if not 0 < value < math.inf:
        raise ValueError(f"a ratio needs a positive value, not {value}")
    return value
