"""How much slower than on one thread is a call beside a busy process, or on too many threads?"""

import multiprocessing
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import kernelops
from asv_paired.report.units import format_time

from ..peers.cases import select
from .timing import call_of, in_turns, mean_time


def _spin() -> None:
    while True:
        pass


def _slowdown(call: Callable[[], Any], threads: int) -> tuple[float, float]:
    def sample(count: int) -> float:
        with kernelops.num_threads(count):
            return mean_time(call, 0.03)

    one, many = in_turns(
        [partial(sample, 1), partial(sample, threads)], 5 if sample(threads) < 0.1 else 1
    )
    return one, many / one


def main(pattern: str) -> None:
    cores, worst = kernelops.get_num_threads(), [0.0, 0.0]
    print(
        f"{'case':<52} {'1 thread':>9} {f'{2 * cores} threads':>10} {'beside a busy process':>22}"
    )
    for named in select(pattern):
        call = call_of(named.case)
        seconds, crowded = _slowdown(call, 2 * cores)
        neighbour = multiprocessing.Process(target=_spin, daemon=True)
        neighbour.start()
        _, contended = _slowdown(call, cores)
        neighbour.kill()
        neighbour.join()
        worst = [max(worst[0], crowded), max(worst[1], contended)]
        print(
            f"{named.name:<52} {format_time(seconds):>9} {crowded:>9.2f}x {contended:>21.2f}x",
            flush=True,
        )
    print(f"{'worst':<62} {worst[0]:>9.2f}x {worst[1]:>21.2f}x")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "")
