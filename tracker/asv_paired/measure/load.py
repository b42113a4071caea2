"""How much of the cores' time other jobs take, by the counters that `top` reads.

Pairing does not cancel the wait for a core. Beside other jobs, a call of 1 ms usually ends before
the system interrupts it, and a call of 3 ms does not, so a true ratio of 3 can read as 6.
"""

import contextlib
import time
from collections.abc import Iterable, Sequence

import psutil

from ..stats.trials import Load
from .processes import Process

# The last two are also counted as user time. Time that a hypervisor has stolen counts as busy.
NOT_BUSY = ("idle", "iowait", "guest", "guest_nice")


class LoadMeter:
    """Measures other jobs' load. The workers, their threads and descendants do not count."""

    def __init__(self, workers: Sequence[Process]) -> None:
        self._workers, self._cores = workers, set[int]()
        for worker in workers:
            with contextlib.suppress(psutil.Error, AttributeError):  # macOS has no affinity.
                self._cores.update(worker.system.cpu_affinity())
        self._start = self._counters()

    def read(self) -> Load:
        """The load since the meter was created."""
        return Load(*(x - y for x, y in zip(self._counters(), self._start, strict=True)))

    def _counters(self) -> Load:
        every = enumerate(psutil.cpu_times(percpu=True))
        cores = [x._asdict() for number, x in every if number in self._cores or not self._cores]
        busy = sum(x for core in cores for kind, x in core.items() if kind not in NOT_BUSY)
        own = sum(_cpu_seconds([x.system, *x.descendants.known]) for x in self._workers)
        return Load(busy - own - time.process_time(), len(cores) * time.monotonic())


def _cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):  # Once it has ended, its parent has its time.
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
