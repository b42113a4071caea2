"""Is there a size at which a result suddenly costs more for each byte?

A result that leaves the cache is written with other instructions. Each size from 1 to 128 MiB is
compared with one that is 15% larger.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

import kernelops
from asv_paired.measure.worker import Pace

from ..timing import Call, ratio_of

GROWTH, MIB, ROW = 1.15, 1 << 20, 1024
ROWS = [round(MIB / 4 / ROW * GROWTH**step) for step in range(36)]
CALLS: dict[str, Callable[[int], Call]] = {
    "relu": lambda rows: partial(kernelops.relu, np.ones((rows, ROW), "f")),
    "add": lambda rows: partial(kernelops.add, *np.ones((2, rows, ROW), "f")),
    "rank one": lambda rows: partial(
        kernelops.matmul, np.ones((rows, 1), "f"), np.ones((1, ROW), "f")
    ),
}
PACE = Pace(slice_seconds=0.015, warmup_seconds=0.015, min_slices=2, max_slices=2)


def main() -> None:
    for name, make in CALLS.items():
        steps = {}
        for rows, more in itertools.pairwise(ROWS):
            ratio = ratio_of(make(rows), make(more), PACE)
            size = 4 * ROW * rows / MIB
            steps[size] = ratio.estimate.ratio * rows / more
            cost = 1e6 * ratio.seconds[0] / size
            print(
                f"{name:<9} {size:5.1f} MiB {cost:5.1f} us/MiB, then x{steps[size]:.2f}", flush=True
            )
        size = max(steps, key=steps.__getitem__)
        print(f"The steepest step of {name} is {steps[size]:.2f}, from {size:.1f} MiB.\n")


if __name__ == "__main__":
    main()
