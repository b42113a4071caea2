"""Unsorted sums on ids as tables have them. A shape reads "rows x columns > segments"."""

from dataclasses import replace
from typing import Any

import numpy as np

from .harness import DEVICES, Array, Case, KernelBenchmark, dimensions, kernelops, uniform
from .harness.segments import ID_PATTERNS
from .skewed_segments import reduction_case


def scatter_case(shape: str, pattern: str, prepared: bool = False) -> Case:
    rows, columns, count = dimensions(shape)

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        return uniform(rng, (rows, columns)), ID_PATTERNS[pattern](rng, rows, count), count

    case = replace(reduction_case("unsorted_segment", shape, "sum"), inputs=inputs)
    if not prepared:
        return case
    return replace(case, operation=lambda segments, data: segments.sum(data), prepare=_used_once)


def _used_once(data: Array, ids: Array, count: int) -> tuple[Any, Array]:
    segments = kernelops.Segments(ids, count)
    segments.sum(data)  # It may sort the ids.
    return segments, data


class OneCall(KernelBenchmark):
    """One column, a result beyond the cache, and ids that crowd one part of the range."""

    params = (
        ["2000000x1>1000", "2000000x1>1000000", "200000x32>50000"],
        ["by_frequency", "upper_half"],
        DEVICES,
    )

    def case(self, shape: str, ids: str, device: str) -> Case:
        return scatter_case(shape, ids)


class Prepared(KernelBenchmark):
    """The same sum, on a `Segments` that has been used before."""

    params = (["prepared"], ["2000000x1>1000", "200000x32>50000"], ["by_frequency"], DEVICES)

    def case(self, group: str, shape: str, ids: str, device: str) -> Case:
        return scatter_case(shape, ids, prepared=True)
