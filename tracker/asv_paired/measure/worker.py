"""One contender's side of a paired run: it sets up, and then times a slice whenever it is told to.

Like all that runs in a benchmark's environment, this file keeps to Python 3.9.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

# Makes that many calls, and returns the seconds that they took.
Loop = Callable[[int], float]

# A coarse timer gets this long to tick.
MAX_TICK_SECONDS = 1.0


class Skipped(Exception):
    """There is nothing to measure on this side."""


@dataclass(frozen=True)
class Workload:
    """What is measured. The other fields are the benchmark's own rules, which beat a `Pace`."""

    loop: Loop
    number: int = 0  # the calls in a slice
    warmup_seconds: float | None = None
    max_slices: int | None = None
    # The caller works beside its threads, so they can be kept off its core.
    keeps_core: bool = False


Opener = Callable[[], contextlib.AbstractContextManager[Workload]]


@dataclass(frozen=True)
class Pace:
    """How a paired run is cut up."""

    # Short slices cancel more noise: the machine changes less between one and the next.
    slice_seconds: float = 0.00025
    # Without a warm-up, a slice is one call.
    warmup_seconds: float = 0.004
    # A run ends after `run_seconds`. Short of `min_slices`, it goes on to `max_run_seconds`.
    run_seconds: float = 0.07
    max_run_seconds: float = 0.5
    min_slices: int = 4
    max_slices: int = 48
    timeout: float | None = 600


def replies(open_workload: Opener, pace: Pace) -> Generator[tuple[str, Any], Any, None]:
    """Yield (kind, content) for each order: (core, 0) to warm up, (core, calls), or None to end."""
    try:
        with open_workload() as workload:
            order = yield "ready", workload.max_slices
            while order is not None:
                core, number = order
                _move_to(core, workload.keeps_core)
                if number:
                    order = yield "value", _time_slice(workload, number)
                else:
                    order = yield "warm", _warm_up(workload, pace)
    except Skipped as skip:
        yield "skipped", str(skip)
    except Exception as error:
        yield "failed", f"{type(error).__name__}: {error}"
    else:
        yield "done", ""


def work(open_workload: Opener, pace: Pace, line: Any) -> None:
    """Pass `replies` down a pipe, until the other end kills this process."""
    source = replies(open_workload, pace)
    order = None
    while True:
        reply = source.send(order)
        sys.stdout.flush()
        line.send(reply)
        order = line.recv()


def _time_slice(workload: Workload, number: int) -> float:
    if workload.number:
        return workload.loop(workload.number) / workload.number
    if number > 1:  # Another contender has just had the caches.
        workload.loop(-(-number // 4))
    return workload.loop(number) / number


def _warm_up(workload: Workload, pace: Pace) -> int:
    """Return the calls in a slice. They go by the wall, since a set-up may come between them."""
    seconds = pace.warmup_seconds if workload.warmup_seconds is None else workload.warmup_seconds
    if not seconds and (workload.number or not pace.warmup_seconds):
        return 1
    number, min_number, start = workload.number or 1, 1, time.perf_counter()
    while True:
        before = time.perf_counter()
        reading = workload.loop(number)
        now = time.perf_counter()
        call_seconds = (now - before) / number
        # The first call may be slow for reasons of its own: page faults, new threads.
        is_settled = workload.number or number > 1 or call_seconds > pace.warmup_seconds
        if not reading and not workload.number and now - start < MAX_TICK_SECONDS:
            min_number = 4 * number
        elif is_settled and now - start > seconds:
            return max(round(pace.slice_seconds / call_seconds), min_number)
        number = workload.number or 2 * number


def _move_to(core: int, keeps_core: bool) -> None:
    """Shared cores differ in speed from moment to moment, so all contenders start on the same one.

    The system would at times wake the other threads there too, and halve the speed. So they are
    kept off it; or, where they may need every core, nothing is moved.
    """
    if core < 0 or len(allowed := os.sched_getaffinity(0)) < 2:
        return
    others = set(map(int, os.listdir("/proc/self/task"))) - {threading.get_native_id()}
    if others and not keeps_core:
        return
    core = core if core in allowed else min(allowed)
    os.sched_setaffinity(0, {core})
    for thread in others:
        with contextlib.suppress(OSError):  # It has ended.
            os.sched_setaffinity(thread, allowed - {core})
    os.sched_setaffinity(0, allowed)
