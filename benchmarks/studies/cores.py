"""How much faster would each case run on 16 and on 64 cores?

This is a model by work and span. A call is planned for that many threads, and its tasks and its
serial parts are timed on one core. The tasks are then shared out as the pool would. The model
leaves out memory bandwidth, and the traffic between the cores' caches.
"""

import heapq
import sys
import time
import timeit
from collections import deque
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

import kernelops
from asv_paired.report.units import format_time
from kernelops._cpu import native

from ..peers.cases import NamedCase, all_cases, select
from ..suite.harness import Array
from ..timing import Call, call_of

MODELLED = (16, 64)
SHORTEST_SECONDS = 1e-3
# The time to start a job on workers that are awake, and to wait for their last task.
JOB_SECONDS = 2e-6
# Whole jobs that run without PyTorch, beside the suite's cases.
JOBS = ("unsorted_sums", "prepared_sums", "missing_values", "medians", "last_axis")
# A call is timed this many times, or only once if it is long.
REPEATS, LONG_SECONDS = 3, 0.1
ROW = "{:<62} {:>9}" + " {:>8}" * 5


class Trace(NamedTuple):
    """The seconds of a call's serial parts, and of each task of each of its jobs."""

    serial: float
    jobs: list[Array]

    def seconds(self, threads: int) -> float:
        overhead = JOB_SECONDS if threads > 1 else 0
        return self.serial + sum(overhead + span(tasks, threads) for tasks in self.jobs)


def span(tasks: Sequence[float] | Array, threads: int) -> float:
    """When the last task ends. A thread runs its own share, and then helps with the next ones."""
    count, threads = len(tasks), min(threads, len(tasks))
    ends = [count * x // threads for x in range(threads + 1)]
    shares = [deque(tasks[ends[x] : ends[x + 1]]) for x in range(threads)]
    free = [(0.0, x) for x in range(threads)]
    for _ in range(count):
        now, thread = free[0]
        share = next(filter(None, shares[thread:] + shares[:thread]))
        heapq.heapreplace(free, (now + share.popleft(), thread))
    return max(free)[0]


def trace(call: Call, threads: int) -> Trace:
    """Each part counts with its median, since one interrupted task would decide a job's span."""
    serial, runs = [], []
    with kernelops.num_threads(threads):
        first = sum(x.sum() for x in native.kernels.time_tasks(call))
        for _ in range(REPEATS if first < LONG_SECONDS else 1):
            start = time.perf_counter()
            runs.append(native.kernels.time_tasks(call))
            serial.append(time.perf_counter() - start - sum(x.sum() for x in runs[-1]))
    return Trace(float(np.median(serial)), [np.median(x, 0) for x in zip(*runs, strict=True)])


def real_speed_up(call: Call, cores: int, turns: int) -> float:
    """Measure the speed-up in this process, as the model does, alternating a few calls."""
    seconds = np.empty((turns, 2))
    for turn, side in np.ndindex(seconds.shape):
        with kernelops.num_threads(cores if side else 1):
            seconds[turn, side] = min(timeit.repeat(call, number=1, repeat=turns))
    return float(np.median(seconds[:, 0] / seconds[:, 1]))


def speed_ups(named: NamedCase, cores: int) -> tuple[float, list[float], float] | None:
    """The time on one core, the real speed-up before the modelled ones, and the serial share."""
    call = call_of(named.case)
    if (alone := trace(call, 1).seconds(1)) < SHORTEST_SECONDS:
        return None
    traces = {x: trace(call, x) for x in (cores, *MODELLED)}
    modelled = [alone / traces[x].seconds(x) for x in (cores, *MODELLED)]
    real = real_speed_up(call, cores, REPEATS if alone < LONG_SECONDS else 1)
    return alone, [real, *modelled], traces[MODELLED[0]].serial / alone


def main(pattern: str) -> None:
    cores, found = kernelops.get_num_threads(), []
    native.kernels.set_blas_callback(lambda *_: False)  # We cannot time BLAS's tasks.
    cases = select(pattern) if pattern else all_cases()
    print("Speed-ups over one core. All but the first are a model without memory bandwidth.")
    titles = (f"model {x}" for x in (cores, *MODELLED))
    print(ROW.format("case", "one core", f"real {cores}", *titles, "serial"))
    for named in cases:
        is_wanted = pattern or not named.on_request or named.family in JOBS
        if is_wanted and (row := speed_ups(named, cores)):
            alone, ratios, serial = row
            found.append(ratios)
            cells = (f"{x:.2f}" for x in ratios)
            print(ROW.format(named.name, format_time(alone), *cells, f"{serial:.1%}"), flush=True)
    if not found:
        sys.exit(f"No case of our own kernels over 1 ms matches {pattern!r}.")
    for title, summary in ((f"geometric mean of {len(found)}", geometric_mean), ("worst", min)):
        cells = (f"{summary(x):.2f}" for x in zip(*found, strict=True))
        print(ROW.format(title, "", *cells, ""))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "")
