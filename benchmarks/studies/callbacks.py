"""How fast are callbacks beside the usual way, how soon do they follow, and is memory flat?"""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

from asv_paired.measure.worker import Pace, Workload
from asv_paired.report.units import format_time
from kernelops.runtime import Device

from ..suite.events import NoOps
from ..suite.harness.programs import run_producers
from ..timing import ratios_of

CALLBACKS = 64_000
PEERS = {"cpu": "ThreadPoolExecutor(1)", "gpu": "launch_host_func"}


def _ours(name: str, stack: ExitStack) -> NoOps:
    return NoOps.on(stack.enter_context(Device(name)))


def _peer(name: str, stack: ExitStack) -> NoOps:
    if name == "cpu":
        return NoOps(stack.enter_context(ThreadPoolExecutor(1)).submit)
    import cupy

    stream = cupy.cuda.Stream()
    done = SimpleNamespace(result=stream.synchronize)

    def queue(callback: Callable[[], None]) -> Any:
        stream.launch_host_func(lambda _: callback(), None)
        return done

    return NoOps(queue)


def _latencies(device: Device) -> list[float]:
    """Time from the end of an operation to the start of a callback that was waiting for it."""

    def work() -> float:
        time.sleep(0.0005)
        return time.perf_counter()

    delays = []
    for _ in range(1000):
        end = device.compute.submit(work)
        start = device.events.then_execute(device.compute, time.perf_counter)
        delays.append(start.result() - end.result())
    return delays


@contextmanager
def _open(make: Callable[[ExitStack], NoOps], threads: int, count: int) -> Iterator[Workload]:
    with ExitStack() as stack:
        producer = make(stack)
        yield Workload(lambda number: run_producers(producer, threads, number // threads), count)


def compare_rates(name: str, count: int) -> None:
    peer = PEERS[name.partition(":")[0]]
    for threads in (4, 8, 32):
        makers = {"kernelops": partial(_ours, name), peer: partial(_peer, name)}
        openers = {label: partial(_open, make, threads, count) for label, make in makers.items()}
        # A child cannot use its parent's CUDA context.
        launchers = None if name == "cpu" else dict.fromkeys(openers)
        ratio = ratios_of(openers, Pace(max_slices=1), 5, launchers)[peer]
        ours, theirs = map(format_time, ratio.seconds)
        print(f"{threads:>2} threads: {ours} each; {peer} {theirs}; {ratio}", flush=True)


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
