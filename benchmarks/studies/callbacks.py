"""How fast are callbacks beside the usual way, how soon do they follow, and is memory flat?"""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from typing import Any

from asv_paired.report.units import format_time
from kernelops.runtime import Device

from ..suite.events import NoOps
from ..suite.harness.programs import run_producers
from .timing import in_turns

CALLBACKS = 64_000


def _peer(name: str, stack: ExitStack) -> tuple[str, NoOps]:
    if name == "cpu":
        return "ThreadPoolExecutor(1)", NoOps(stack.enter_context(ThreadPoolExecutor(1)).submit)
    import cupy

    stream = cupy.cuda.Stream()
    done = SimpleNamespace(result=stream.synchronize)

    def queue(callback: Callable[[], None]) -> Any:
        stream.launch_host_func(lambda _: callback(), None)
        return done

    return "launch_host_func", NoOps(queue)


def _latencies(device: Device) -> list[float]:
    """From the end of an operation to the start of a callback that was already waiting for it."""

    def work() -> float:
        time.sleep(0.0005)
        return time.perf_counter()

    delays = []
    for _ in range(1000):
        end = device.compute.submit(work)
        start = device.events.then_execute(device.compute, time.perf_counter)
        delays.append(start.result() - end.result())
    return delays


def compare_rates(name: str, count: int) -> None:
    with ExitStack() as stack:
        label, peer = _peer(name, stack)
        both = (NoOps.on(stack.enter_context(Device(name))), peer)
        for threads in (4, 8, 32):
            samplers = [partial(run_producers, x, threads, count // threads) for x in both]
            ours, theirs = (seconds / count for seconds in in_turns(samplers))
            times = f"{format_time(ours)} each; {label} {format_time(theirs)}"
            print(f"{threads:>2} threads: {times}; {theirs / ours:.1f}x", flush=True)


def main(name: str) -> None:
    with Device(name, pending_cap=1000) as device:  # First, since a peak never falls.
        for total in (1_000_000, 10_000_000):
            for _ in range(total // CALLBACKS):
                run_producers(NoOps.on(device), 32, CALLBACKS // 32)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(f"peak memory after {total:,} more under a cap: {peak} KiB", flush=True)
    compare_rates(name, CALLBACKS)
    with Device(name) as device:
        deciles = statistics.quantiles(_latencies(device), n=10)
        print(f"latency: median {format_time(deciles[4])}, 9 in 10 below {format_time(deciles[8])}")
        time.sleep(0.2)
        before = time.process_time()
        time.sleep(1)
        print(f"CPU time in an idle second: {format_time(time.process_time() - before)}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "cpu")
