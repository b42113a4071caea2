"""Reductions on skewed ids, from one column to wide rows. A shape reads "rows x columns >
segments"."""

from typing import Any

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, Work, dimensions, uniform
from .harness.segments import check_reduction, skewed_ids

TABLE_ROWS = 100_000


def reduction_case(family: str, shape: str, reduction: str) -> Case:
    """`family` is "segment", "unsorted_segment" or "sparse_segment"."""
    rows, columns, count = dimensions(shape)
    gathered = family == "sparse_segment"

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        ids = skewed_ids(rng, rows, count)
        if family != "unsorted_segment":
            ids[:count] = np.arange(count)  # Libraries differ on an empty sorted segment's max.
            ids.sort()
        data = uniform(rng, (TABLE_ROWS if gathered else rows, columns))
        indices = [skewed_ids(rng, rows, TABLE_ROWS)] if gathered else []
        return data, *indices, ids, count

    def check(result: Array, data: Array, *rest: Any) -> None:
        check_reduction(reduction, result, data, rest[0] if gathered else None, rest[-2], count)

    size = 4 * rows * columns
    read = 4 * columns * min(rows, TABLE_ROWS) // 2 + 8 * rows if gathered else size + 4 * rows
    work = Work(size, "B", rows * columns, read, written=4 * count * columns)
    return Case(f"{family}_{reduction}", inputs, check, work)


class _Skewed(KernelBenchmark):
    family: str

    def case(self, shape: str, reduction: str, device: str) -> Case:
        return reduction_case(self.family, shape, reduction)


class Sorted(_Skewed):
    """Sorted segments of very uneven length."""

    family = "segment"
    params = (["1000000x1>100000", "500000x3>50000", "100000x64>10000"], ["sum", "max"], DEVICES)


class Unsorted(_Skewed):
    """Messages to the nodes of a power-law graph."""

    family = "unsorted_segment"
    params = (
        ["1000000x1>10000", "500000x4>50000", "200000x16>1000", "100000x128>10000"],
        ["sum", "mean", "max"],
        DEVICES,
    )


class Gathered(_Skewed):
    """Bags of embeddings from a table of 100,000 rows, some of them far more frequent."""

    family = "sparse_segment"
    params = (["500000x1>20000", "200000x16>10000", "100000x128>5000"], ["sum", "mean"], DEVICES)
