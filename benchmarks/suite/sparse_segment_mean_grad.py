"""The gradient of a bag of embeddings with respect to its table."""

from typing import Any

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, checks, uniform

COLUMNS = 128
# Rows of the table for each index. The names say how often an index repeats.
UNIQUENESS = {"low": 1.0, "high": 0.01}


def gradient_case(size: int, uniqueness: str) -> Case:
    table_rows, segments = int(UNIQUENESS[uniqueness] * size), int(0.8 * (size - 1)) + 1

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        positions = np.arange(size)
        indices = (31 * positions % table_rows).astype(np.int32)
        ids = (0.8 * positions).astype(np.int32)
        return uniform(rng, (segments, COLUMNS)), indices, ids, table_rows

    def check(result: Array, grad: Array, indices: Array, ids: Array, rows: int) -> None:
        checks.weighted_sums(result, grad, ids, indices, 1 / np.bincount(ids)[ids], rows)

    grad_bytes, written = 4 * segments * COLUMNS, 4 * table_rows * COLUMNS
    work = Work(grad_bytes, "B", 2 * size * COLUMNS, grad_bytes + 8 * size, written)
    return Case("sparse_segment_mean_grad", inputs, check, work)


class SparseSegmentMeanGrad(KernelBenchmark):
    """`size` indices, in segments of one or two, into rows of 128 columns.

    With the uniqueness "low", each index occurs once, and with "high" a hundred times.
    """

    params = (list(UNIQUENESS), [1000, 100_000], DEVICES)

    def case(self, uniqueness: str, size: int, device: str) -> Case:
        return gradient_case(size, uniqueness)
