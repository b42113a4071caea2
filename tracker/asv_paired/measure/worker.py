"""One contender's side of a paired run: it sets up, and then times a slice whenever it is told to.

Like all that runs in a benchmark's environment, this file keeps to Python 3.9.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .batches import Loop, batch_size, clock, warm_up

# A coarse timer gets this long to tick.
MAX_TICK_SECONDS = 1.0


class Skipped(Exception):
    """There is nothing to measure on this side."""


@dataclass(frozen=True)
class Workload:
    """The loop to measure. The other fields are the benchmark's rules, which override a `Pace`."""

    loop: Loop
    number: int = 0  # the calls in a slice
    warmup_seconds: float | None = None
    max_slices: int | None = None
    # The calling thread works too, so its helper threads can be kept off its core.
    keeps_core: bool = False
    # For `asv run`: the benchmark's own way to give asv's value, and to write a profile to a file.
    measure: Callable[[], Any] | None = None
    profile: Callable[[str], None] | None = None
    # Without `measure`, these asv attributes say how the loop is sampled.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # A call that takes longer is sampled in fewer rounds.
    slow_seconds: float | None = None


Opener = Callable[[], contextlib.AbstractContextManager[Workload]]
Use = Callable[[Workload], Any]


class Host(NamedTuple):
    """Passes the workload to a callback, as pytest must: it exists only within a test."""

    visit: Callable[[Use], Any]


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
    # The slices of the quickest contender last this long together, however many that takes.
    sample_seconds: float = 0
    # The time of a call by the wall clock, as an earlier run found it.
    expected: float | None = None
    timeout: float | None = 600


class Warm(NamedTuple):
    """What a warm-up has found. Without one, the time of a call is unknown."""

    number: int  # the calls in a slice
    call_seconds: float | None


def replies(open_workload: Opener, pace: Pace) -> Generator[tuple[str, Any], Any, None]:
    """Yield (kind, content) for each order: (core, 0) to warm up, (core, calls), or None to end."""
    try:
        with open_workload() as workload:
            order = yield "ready", workload.max_slices
            while order is not None:
                order = yield _obey(workload, pace, *order)
    except Exception as error:
        yield _ending(error)
    else:
        yield "done", ""


def work(contender: Opener | Host, pace: Pace, line: Any) -> None:
    """Like `replies`, but over a pipe. The other end kills this process after the last reply."""

    def exchange(reply: tuple[str, Any]) -> Any:
        sys.stdout.flush()
        line.send((*reply, has_children()))
        return line.recv()

    def serve(workload: Workload) -> None:
        order = exchange(("ready", workload.max_slices))
        while order is not None:
            order = exchange(_obey(workload, pace, *order))

    try:
        if isinstance(contender, Host):
            contender.visit(serve)
        else:
            with contender() as workload:
                serve(workload)
    except Exception as error:
        exchange(_ending(error))
    else:
        exchange(("done", ""))


def _obey(workload: Workload, pace: Pace, core: int, number: int) -> tuple[str, Any]:
    _move_to(core, workload.keeps_core)
    if number:
        return "value", _time_slice(workload, number)
    return "warm", tuple(_warm_up(workload, pace))


def _ending(error: Exception) -> tuple[str, str]:
    if isinstance(error, Skipped):
        return "skipped", str(error)
    return "failed", f"{type(error).__name__}: {error}"


def has_children() -> bool:
    """Check for children in one system call, without reaping. macOS needs Python 3.13 for it."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):
        return False
    return True


def _time_slice(workload: Workload, number: int) -> float:
    if workload.number:
        return workload.loop(workload.number) / workload.number
    if number > 1:  # Warm the caches, which another contender has just used.
        workload.loop(-(-number // 4))
    return workload.loop(number) / number


def _warm_up(workload: Workload, pace: Pace) -> Warm:
    seconds = pace.warmup_seconds if workload.warmup_seconds is None else workload.warmup_seconds
    if not seconds and (workload.number or not pace.warmup_seconds):
        return Warm(workload.number or 1, None)
    least, deadline = 1, clock() + MAX_TICK_SECONDS

    def by_the_wall(number: int) -> float:
        """Use the wall clock: the benchmark's timer may be any clock, and omits set-ups."""
        nonlocal least
        calls = number
        while True:
            start = clock()
            reading = workload.loop(calls)
            end = clock()
            if reading or workload.number or end > deadline:
                return (end - start) * number / calls
            least, calls = max(least, 4 * calls), 2 * calls

    seconds = seconds or pace.slice_seconds
    call_seconds = warm_up(by_the_wall, seconds, pace.expected, workload.number)
    number = workload.number or batch_size(pace.slice_seconds, call_seconds, least)
    return Warm(number, call_seconds)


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
        with contextlib.suppress(OSError):  # The thread has ended.
            os.sched_setaffinity(thread, allowed - {core})
    os.sched_setaffinity(0, allowed)
