"""Is a loop that alternates our calls with NumPy's BLAS as fast as the same loop in NumPy alone?

After each of its calls BLAS's threads spin, on the cores that ours want.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import kernelops
from asv_paired.measure.worker import Pace
from asv_paired.report.units import format_time

from ..suite.harness import Array, dimensions, uniform
from .timing import contender, ratio_of

PRODUCTS = [
    "50x50x1",
    "1x1024x1024",
    "8x512x512",
    "20x200x10000",
    "128x1024x1024",
    "1024x1024x1024",
]
INVERSES = ["513x16x16", "256x256", "1024x1024"]
# A slice holds many steps, since the spinning of one reaches into the next.
PACE = Pace(slice_seconds=0.05, warmup_seconds=0.02, max_slices=3)


def main() -> None:
    rng = np.random.default_rng(0)
    pairs: dict[str, tuple[Callable[[], Any], ...]] = {}
    for shape in PRODUCTS:
        m, k, n = dimensions(shape)
        a, b = uniform(rng, (m, k)), uniform(rng, (k, n))
        pairs[f"matmul {shape}"] = partial(kernelops.matmul, a, b), partial(np.matmul, a, b)
    for shape in INVERSES:
        a = uniform(rng, dimensions(shape)) + 32 * np.eye(dimensions(shape)[-1], dtype="float32")
        pairs[f"inverse {shape}"] = partial(kernelops.matrix_inverse, a), partial(np.linalg.inv, a)

    def step(call: Callable[[], Any], square: Array) -> None:
        call()
        square @ square

    print(f"{'call':<24} {'between':<16} {'mixed':>9} {'NumPy':>9} speed")
    for name, calls in pairs.items():
        for size in (200, 600):
            square = uniform(rng, (size, size))
            mixed, alone = (contender(partial(step, call, square)) for call in calls)
            ratio = ratio_of(mixed, alone, PACE)
            times = (
                " ".join(f"{format_time(seconds):>9}" for seconds in ratio.seconds) + f" {ratio}"
            )
            print(f"{name:<24} {f'{size}x{size}x{size}':<16} {times}", flush=True)


if __name__ == "__main__":
    main()
