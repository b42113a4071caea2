"""Reductions over sorted ids, in segments of one size.

A shape reads "rows x columns / rows in a segment".
"""

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, dimensions, uniform
from .harness.segments import check_reduction

SHAPES = ["64x32/1", "4096x128/1", "16x8/2", "64x32/2", "4096x32/2", "4096x128/2"]


class SegmentReduction(KernelBenchmark):
    """Sums and means of short segments."""

    params = (SHAPES, ["sum", "mean"], ["int32", "int64"], DEVICES)

    def case(self, shape: str, reduction: str, index_dtype: str, device: str) -> Case:
        rows, columns, segment_size = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Array, Array]:
            return uniform(rng, (rows, columns)), np.arange(rows, dtype=index_dtype) // segment_size

        def harder(rng: np.random.Generator) -> tuple[Array, Array]:
            ids = np.sort(rng.integers(0, rows // segment_size, rows, index_dtype))
            return uniform(rng, (rows, columns)), ids

        def check(result: Array, data: Array, ids: Array) -> None:
            check_reduction(reduction, result, data, None, ids, int(ids[-1]) + 1)

        size = 4 * rows * columns
        read = size + rows * np.dtype(index_dtype).itemsize
        work = Work(size, "B", rows * columns, read, written=size // segment_size)
        return Case(f"segment_{reduction}", inputs, check, work, harder=harder)
