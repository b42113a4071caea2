"""The rules that keep a timing honest, and the one clock."""

import os
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

# asv's environments do not have the tracker, so the suite takes the one of its own checkout.
sys.path.append(str(Path(__file__).resolve().parents[3] / "tracker"))

from asv_paired.measure.batches import Loop as Loop
from asv_paired.measure.sampling import take_samples as take_samples
from asv_paired.measure.worker import Skipped as Skipped


@dataclass(frozen=True)
class BenchmarkConfig:
    """These values are part of the stored format: see docs/benchmarking.md."""

    threads: int
    rounds: int = 10
    warmup_seconds: float = 0.01
    sample_seconds: float = 0.02
    slow_seconds: float = 0.1


def benchmark_config() -> BenchmarkConfig:
    """Return the settings of every timing. `KernelBenchmark` applies them, with these rules.

    - The result is checked against a reference in wider precision before any timing.
    - Inputs are on the device beforehand, and the result is not copied back.
    - Each call allocates its result, and frees it.
    - Warm-up and compilation are outside the timing.
    - The thread count is fixed.
    - The clock is real time, and stops after the device has finished.
    """
    return BenchmarkConfig(int(os.environ.get("BENCH_THREADS") or os.cpu_count() or 1))


def timed_loop(call: Callable[[], Any], synchronize: Callable[[], None] = lambda: None) -> Loop:
    """Compile the call as a user would write it: a `partial` adds a third to a small kernel."""
    bound = partial(call)  # A partial of a partial has the inner one's function and arguments.
    function, arguments, options = bound.func, bound.args, bound.keywords

    def clock() -> float:
        synchronize()
        return time.perf_counter()

    names = [f"argument{i}" for i in range(len(arguments))]
    timer = timeit.Timer(
        f"function({', '.join([*names, *(f'{key}={key}' for key in options)])})",
        f"{', '.join(['function', *names, *options])}, = values",
        clock,
        {"values": (function, *arguments, *options.values())},
    )
    return timer.timeit
