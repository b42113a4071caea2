"""A group-by of one column, from the ids on. A shape reads "rows > groups"."""

import math
from functools import partial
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

MISSING, MONTHS = 0.1, 12
LAYOUTS = ["contiguous", "transposed"]
OPTIONS: dict[str, dict[str, Any]] = {"mean": {}, "var": {"ddof": 1}, "argmax": {}}


def climatology_case(shape: str, statistic: str, layout: str, is_weekly: bool = False) -> Case:
    """Each month's or week's statistic on a map. A shape reads "latitudes x longitudes x days"."""
    *map_shape, days = dimensions(shape)
    options = {"ddof": 1} if statistic == "std" else {}
    periods = days // 7 if is_weekly else MONTHS

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        is_view = layout == "transposed"
        values = 280 + 9 * uniform(rng, (days, *map_shape) if is_view else (*map_shape, days))
        ids = np.arange(days) // 7 if is_weekly else np.arange(days) % 365 * MONTHS // 365
        return values.transpose(1, 2, 0) if is_view else values, ids, periods

    def check(result: Array, values: Array, ids: Array, _: int) -> None:
        reduce = partial(getattr(np, statistic), axis=-1, dtype=float, **options)
        expected = np.stack([reduce(values[..., ids == x]) for x in range(periods)], -1)
        checks.close(result, expected, values.dtype, 2e-5 if statistic == "mean" else 1e-3)

    def group_by(values: Array, ids: Array, count: int) -> Any:
        method = getattr(kernelops.Segments(ids, count), statistic)
        return method(values, axis=-1, skipna=True, **options)

    size = math.prod(map_shape) * days
    work = Work(size, "items", size, read=4 * size, written=4 * periods * size // days)
    return Case(group_by, inputs, check, work, job=f"nan{statistic}", peers=("numbagg",))


class MissingValues(KernelBenchmark):
    """float64 values, a tenth of them NaN, and skewed int64 ids."""

    params = (["1000000>1000"], list(OPTIONS), DEVICES)

    def case(self, shape: str, statistic: str, device: str) -> Case:
        rows, count = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            values = rng.normal(3, 1, rows)
            values[rng.random(rows) < MISSING] = np.nan
            return values, skewed_ids(rng, rows, count).astype(np.int64), count

        def check(result: Array, values: Array, ids: Array, _: int) -> None:
            positions = np.flatnonzero(~np.isnan(values))
            x, ids = values[positions], ids[positions]
            if statistic == "argmax":
                highest, first = np.full(count, -np.inf), np.full(count, -1)
                np.maximum.at(highest, ids, x)
                wins = x == highest[ids]
                first[ids[wins]] = positions[wins]  # These values have no ties.
                checks.equal(result, first)
                return
            sizes = np.bincount(ids, minlength=count)
            with np.errstate(invalid="ignore", divide="ignore"):
                expected = np.bincount(ids, x, count) / sizes
                if statistic == "var":
                    squares = np.bincount(ids, (x - expected[ids]) ** 2, count)
                    expected = np.where(sizes > 1, squares / (sizes - 1), np.nan)
            checks.close(result, expected, values.dtype, 1e-11)

        def group_by(values: Array, ids: Array, count: int) -> Any:
            method = getattr(kernelops.Segments(ids, count), statistic)
            return method(values, skipna=True, **OPTIONS[statistic])

        work = Work(rows, "items", rows, read=16 * rows, written=8 * count)
        return Case(
            group_by, inputs, check, work, job=f"nan{statistic}", peers=("numbagg", "pandas")
        )


class Medians(KernelBenchmark):
    """float64 values, and skewed int64 ids."""

    params = (["500000>100", "500000>20000"], DEVICES)

    def case(self, shape: str, device: str) -> Case:
        rows, count = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            ids = skewed_ids(rng, rows, count).astype(np.int64)
            ids[:count] = rng.permutation(count)  # polars leaves out a group that is empty.
            return rng.normal(3, 1, rows), ids, count

        def check(result: Array, values: Array, ids: Array, _: int) -> None:
            ordered, sizes = values[np.lexsort((values, ids))], np.bincount(ids)
            starts = sizes.cumsum() - sizes
            expected = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
            checks.close(result, expected, values.dtype, 1e-14)

        def group_by(values: Array, ids: Array, count: int) -> Any:
            return kernelops.Segments(ids, count).median(values)

        work = Work(rows, "items", rows, read=16 * rows, written=8 * count)
        return Case(group_by, inputs, check, work, job="median", peers=("pandas", "polars"))


class LastAxis(KernelBenchmark):
    """The standard deviation of float32 values along their last axis, by month.

    A shape reads "latitudes x longitudes x days".
    """

    params = (["24x48x730"], LAYOUTS, DEVICES)

    def case(self, shape: str, layout: str, device: str) -> Case:
        return climatology_case(shape, "std", layout)


class DaskBlock(KernelBenchmark):
    """What `kernelops.flox` does to one block of float32 values with gaps, on one thread.

    A shape reads "days x latitudes x longitudes".
    """

    params = (["365x24x48"], ["mean", "var"], DEVICES)

    def case(self, shape: str, statistic: str, device: str) -> Case:
        days, *map_shape = dimensions(shape)
        order = 1 if statistic == "mean" else 2

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            values = 280 + 9 * uniform(rng, (days, *map_shape))
            values[rng.random(values.shape, "float32") < MISSING] = np.nan
            return values, np.arange(days) * MONTHS // days

        def check(result: Array, values: Array, months: Array) -> None:
            groups = [values[months == x].astype(float) for x in range(MONTHS)]
            count, total, *others = result
            checks.equal(count, np.stack([(x == x).sum(0, float) for x in groups]))
            means = total / count + (others[1] if others else 0)
            checks.close(
                means, np.stack([np.nanmean(x, 0) for x in groups]), np.dtype(float), 1e-11
            )
            if others:
                variances = np.stack([np.nanvar(x, 0) for x in groups])
                checks.close(others[0] / count, variances, np.dtype(float), 1e-11)

        def moments(values: Array, months: Array) -> Any:
            return kernelops.Segments(months, MONTHS).moments(values, order=order, skipna=True)

        size = math.prod(map_shape) * days
        work = Work(size, "items", size, read=4 * size, written=16 * order * MONTHS * size // days)
        return Case(moments, inputs, check, work, threads=1, peers=())


class Integers(KernelBenchmark):
    """Counts of events: unsorted sums of small integers."""

    params = (["1000000>1000"], ["int32", "bool"], DEVICES)

    def case(self, shape: str, values: str, device: str) -> Case:
        rows, count = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            return rng.integers(0, 9, (rows, 1)).astype(values), skewed_ids(rng, rows, count), count

        def check(result: Array, data: Array, ids: Array, _: int) -> None:
            sums = np.bincount(ids, data[:, 0], count)[:, np.newaxis]
            # The measured commit may sum int32 in int32 or in int64, so accept both.
            checks.equal(result, sums.astype("int32" if result.dtype == values else "int64"))

        work = Work(rows, "items", rows, (np.dtype(values).itemsize + 4) * rows, 4 * count)
        return Case("unsorted_segment_sum", inputs, check, work, peers=())
