"""Weighted bags, and the compact gradient. A shape reads "indices x columns > bags"."""

from typing import Any

import numpy as np

from .harness import (
    DEVICES,
    Array,
    Case,
    KernelBenchmark,
    Work,
    checks,
    dimensions,
    kernelops,
    uniform,
)
from .harness.segments import skewed_ids

TABLE_ROWS = 100_000


def skewed_bags(rng: np.random.Generator, size: int, count: int) -> tuple[Array, Array]:
    """Indices with a power law, and sorted ids that leave no bag empty."""
    ids = skewed_ids(rng, size, count)
    ids[:count] = np.arange(count)
    return skewed_ids(rng, size, TABLE_ROWS), np.sort(ids)


class Weighted(KernelBenchmark):
    """A sum with a weight for each index, from a table of 100,000 rows, and its gradient."""

    params = (
        ["500000x1>20000", "200000x16>10000", "100000x128>5000"],
        ["forward", "gradient"],
        DEVICES,
    )

    def case(self, shape: str, direction: str, device: str) -> Case:
        size, columns, bags = dimensions(shape)
        forward = direction == "forward"
        rows_in, rows_out = (TABLE_ROWS, bags) if forward else (bags, TABLE_ROWS)

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            data = uniform(rng, (rows_in, columns))
            return data, *skewed_bags(rng, size, bags), rows_out, uniform(rng, (size,))

        def check(result: Array, data: Array, indices: Array, ids: Array, *rest: Any) -> None:
            rows, keys = (indices, ids) if forward else (ids, indices)
            checks.weighted_sums(result, data, rows, keys, rest[1], rows_out)

        read = 4 * columns * (TABLE_ROWS // 2 if forward else bags) + 12 * size
        work = Work(4 * size * columns, "B", 2 * size * columns, read, 4 * rows_out * columns)
        job = "sparse_segment_sum" if forward else "sparse_segment_sum_grad"
        return Case(
            lambda *x: getattr(kernelops, job)(*x[:4], weights=x[4]), inputs, check, work, job=job
        )


class CompactGradient(KernelBenchmark):
    """The gradient of a mean, as the used rows alone. The table's size should not matter."""

    params = (["2000x64>100", "50000x64>1000", "200000x16>10000"], [10**5, 10**9], DEVICES)

    def case(self, shape: str, table_rows: int, device: str) -> Case:
        size, columns, bags = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            indices, ids = skewed_bags(rng, size, bags)
            spread = indices * (table_rows // TABLE_ROWS)
            return uniform(rng, (bags, columns)), spread, ids, table_rows

        def check(
            result: tuple[Array, Array], grad: Array, indices: Array, ids: Array, _: int
        ) -> None:
            used, ranks = np.unique(indices, return_inverse=True)
            checks.equal(result[1], used)
            checks.weighted_sums(result[0], grad, ids, ranks, 1 / np.bincount(ids)[ids], len(used))

        # At least a quarter of the indices are distinct.
        read, written = 4 * bags * columns + 8 * size, size * columns
        work = Work(4 * size * columns, "B", 2 * size * columns, read, written)
        return Case("sparse_segment_mean_grad_compact", inputs, check, work)
