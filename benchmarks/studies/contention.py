"""How much slower than on one thread is a call beside a busy process, or on too many threads?"""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import kernelops
from asv_paired.measure.calls import Ratio
from asv_paired.measure.worker import Pace, Workload
from asv_paired.report.units import format_time

from ..peers.cases import select
from ..suite.harness.config import timed_loop
from ..timing import Call, call_of, ratios_of

# A timing slice spans several of the scheduler's, or the busy process would seldom interfere.
PACE = Pace(slice_seconds=0.02, max_slices=2)
ROW = "{:<52} {:>9} {:>22} {:>22}"


def _spin() -> None:
    while True:
        pass


@contextmanager
def _on_threads(call: Call, threads: int) -> Iterator[Workload]:
    with kernelops.num_threads(threads):
        yield Workload(timed_loop(call))


def _over_one_thread(call: Call, threads: int) -> Ratio:
    openers = {"one": partial(_on_threads, call, 1), "more": partial(_on_threads, call, threads)}
    return ratios_of(openers, PACE, 5)["more"]


def main(pattern: str) -> None:
    cores, found = kernelops.get_num_threads(), []
    print(ROW.format("case", "1 thread", f"{2 * cores} threads", "beside a busy process"))
    for named in select(pattern):
        call = call_of(named.case)
        crowded = _over_one_thread(call, 2 * cores)
        neighbour = multiprocessing.Process(target=_spin, daemon=True)
        neighbour.start()
        try:
            contended = _over_one_thread(call, cores)
        finally:
            neighbour.kill()
            neighbour.join()
        found.append((crowded, contended))
        alone = format_time(crowded.seconds[0])
        print(ROW.format(named.name, alone, str(crowded), str(contended)), flush=True)
    if not found:
        sys.exit(f"No case matches {pattern!r}.")
    print(ROW.format("worst", "", *(str(max(column)) for column in zip(*found, strict=True))))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "")
