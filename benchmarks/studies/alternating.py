"""How fast is a loop that alternates our calls with NumPy's `@`?

After each of its calls OpenBLAS's threads spin, on the cores that ours want. The loop is compared
with itself with kernelops on one thread, and with OPENBLAS_THREAD_TIMEOUT=16, which makes
OpenBLAS's threads sleep at once. Above 1, the default settings are faster.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import product
from statistics import geometric_mean

import numpy as np

import kernelops
from asv_paired.measure.worker import Pace, Workload

from ..peers.race import library_server
from ..suite import matmul, matrix_inverse, packed_matmul, relu, scatters
from ..suite.harness import uniform
from ..suite.harness.config import timed_loop
from ..timing import call_of, ratios_of, with_times

CASES = {
    **{
        f"matmul {shape}": matmul.product(f"{shape} NN", "float32")
        for shape in ("1x1024x1024", "8x512x512", "20x200x10000", "128x1024x1024")
    },
    "int8 1x768x3072": packed_matmul.packed_product("1x768x3072", "int8"),
    "inverse 513x16x16": matrix_inverse.pivoting_case("513x16x16", "float32"),
    "relu": relu.Relu().case("relu10", "cpu", 4),
    "unsorted sum": scatters.scatter_case("100000x32>1000", "uniform", prepared=False),
}
# Each step has a number of our calls, and then the size of one product of NumPy's.
STEPS = [(1, 200), (20, 200), (20, 600)]
OTHERS = {
    "one thread": {"KERNELOPS_NUM_THREADS": "1"},
    "the timeout": {"OPENBLAS_THREAD_TIMEOUT": "16"},
}
# A slice holds many steps, since the spinning of one reaches into the next.
PACE = Pace(slice_seconds=0.04, warmup_seconds=0.04, min_slices=2, max_slices=2)


@contextmanager
def open_loop(name: str, calls: int, size: int) -> Iterator[Workload]:
    call, square = call_of(CASES[name]), uniform(np.random.default_rng(0), (size, size))

    def step() -> None:
        for _ in range(calls):
            call()
        square @ square

    yield Workload(timed_loop(step))


def main() -> None:
    # The servers import `open_loop` by this module's name, which fails for `__main__`.
    opener = import_module(__spec__.name).open_loop
    for other, variables in OTHERS.items():
        print(f"\nThe default on {kernelops.get_num_threads()} threads, {other}, and their ratio:")
        speeds = []
        with library_server() as default, library_server(**variables) as server:
            launchers = {"default": default.fork, other: server.fork}
            for name, (calls, size) in product(CASES, STEPS):
                openers = dict.fromkeys(launchers, partial(opener, name, calls, size))
                ratio = ratios_of(openers, PACE, 5, launchers)[other]
                speeds.append(ratio.estimate.ratio)
                print(f"{calls:>3} x {name:<22} then @ of {size} {with_times(ratio)}", flush=True)
        print(
            f"The geometric mean is {geometric_mean(speeds):.2f}, and the worst {min(speeds):.2f}."
        )


if __name__ == "__main__":
    main()
