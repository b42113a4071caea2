"""Cases of 0.5 to 2 GB, which a card's memory bounds, and neither its cache nor a launch."""

from dataclasses import replace
from typing import Any

import numpy as np

from .elementwise import elementwise_case
from .harness import Array, Case, KernelBenchmark, Work, checks, uniform
from .matrix_inverse import pivoting_case
from .skewed_segments import reduction_case

# The table is too large for the GPU kernels to replicate its counters.
TABLE_ROWS = 2_000_000


def _frequent_id_gradient(size: int, columns: int, bags: int) -> Case:
    """An embedding's gradient. A third of the indices name one row, as a padding token does."""

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        indices = rng.integers(0, TABLE_ROWS, size, np.int32)
        indices[rng.random(size, np.float32) < 1 / 3] = 7
        ids = np.arange(bags, dtype=np.int32).repeat(size // bags)
        return uniform(rng, (bags, columns)), indices, ids, TABLE_ROWS

    def check(result: Array, grad: Array, indices: Array, ids: Array, rows: int) -> None:
        checks.weighted_sums(result, grad, ids, indices, bags / size, rows)

    read, written = 4 * bags * columns + 8 * size, 4 * TABLE_ROWS * columns
    work = Work(4 * size * columns, "B", 2 * size * columns, read, written)
    return Case("sparse_segment_mean_grad", inputs, check, work)


CASES = {
    "sorted 2000000x64>100000": reduction_case("segment", "2000000x64>100000", "sum"),
    "sorted 64000000x1>100000": reduction_case("segment", "64000000x1>100000", "sum"),
    "unsorted 2000000x64>100000": reduction_case("unsorted_segment", "2000000x64>100000", "sum"),
    "unsorted 26000000x4>100000": reduction_case("unsorted_segment", "26000000x4>100000", "sum"),
    "frequent id 4000000x64>100000": _frequent_id_gradient(4_000_000, 64, 100_000),
    "frequent id 60000000x4>1000000": _frequent_id_gradient(60_000_000, 4, 1_000_000),
    "4000000x4x4": pivoting_case("4000000x4x4"),
    "65536x32x32": pivoting_case("65536x32x32"),
}


class Large(KernelBenchmark):
    """With `check=False`, a call does not wait for the card."""

    params = (list(CASES), [True, False], ["gpu"])

    def case(self, case: str, check: bool, device: str) -> Case:
        return CASES[case] if check else replace(CASES[case], options={"check": False})


class LargeElementwise(KernelBenchmark):
    """64 million numbers in rows of 1,024."""

    params = (["relu", "add", "bias"], ["gpu"])
    rows = 1 << 16

    def case(self, operation: str, device: str) -> Case:
        shape = (self.rows, 1024)
        if operation == "relu":
            return elementwise_case("relu", shape)
        return elementwise_case("add", shape, shape if operation == "add" else shape[1:])
