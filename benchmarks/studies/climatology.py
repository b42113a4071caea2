"""How much faster is `kernelops.flox` than xarray's own group-by, with flox and numbagg?

Both reduce ten years of daily float32 maps, in which a tenth of the values are missing. The time
runs from the labelled array to the computed result. An argument picks the jobs by a pattern.
"""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numbagg
import numpy as np
import xarray as xr
from flox.xarray import xarray_reduce

import kernelops.flox
from asv_paired.measure.worker import Pace, Workload

from ..suite.harness.config import timed_loop
from ..timing import ratios_of, with_times

SHAPE = (3650, 60, 120)
# A median needs all the times of a grid point in one block. Each chunking gives ten blocks.
CHUNKS = {"on Dask": {"time": 365}, "on Dask, cut in space": {"y": 6}}
# Given a fill, flox has each group's values counted in a second pass.
FILLED = "in memory, with fill_value"
JOBS = [
    *((x, "month", where) for where in ("in memory", "on Dask") for x in ("mean", "std", "max")),
    ("median", "month", "in memory"),
    ("median", "month", "on Dask, cut in space"),
    ("mean", "month", FILLED),
    ("mean", "dayofyear", "on Dask"),
    ("mean", "dayofyear", "on Dask, cut in space"),
]
# A slice is one call.
PACE = Pace(warmup_seconds=0, min_slices=6, max_slices=6, max_run_seconds=1.5)


def temperatures() -> xr.DataArray:
    rng = np.random.default_rng(0)
    values = 280 + 9 * rng.standard_normal(SHAPE, "float32")
    values[rng.random(SHAPE, "float32") < 0.1] = np.nan
    time = xr.date_range("2001-01-01", periods=len(values))
    return xr.DataArray(values, {"time": time}, ("time", "y", "x"))


def ours(cube: xr.DataArray, statistic: str, key: str, fill: float | None) -> Any:
    func = getattr(kernelops.flox, f"nan{statistic}")
    return xarray_reduce(cube, cube[f"time.{key}"], func=func, fill_value=fill).compute()


def xarrays(cube: xr.DataArray, statistic: str, key: str) -> Any:
    return getattr(cube.groupby(f"time.{key}"), statistic)().compute()


@contextmanager
def checked(call: Callable[[], Any], expected: Any) -> Iterator[Workload]:
    """The call that is checked also lets Numba compile, before the clock starts."""
    np.testing.assert_allclose(call()[:, 0], expected, rtol=1e-4)
    yield Workload(timed_loop(call))


def main(pattern: str = "") -> None:
    cube, threads = temperatures(), kernelops.get_num_threads()
    print(f"xarray {xr.__version__}, numbagg {numbagg.__version__}, {threads} threads")
    print(f"{'':<42} kernelops    xarray")
    for statistic, key, where in JOBS:
        label = f"{statistic} by {key} {where}"
        if not re.search(pattern, label):
            continue
        # NumPy gives the answer for one row of the map. It starts no threads, which a fork loses.
        row, keys = cube.values[:, 0].astype(float), cube[f"time.{key}"].values
        with warnings.catch_warnings(action="ignore"):  # A few groups have nothing but NaN.
            reduce = getattr(np, f"nan{statistic}")
            expected = [reduce(row[keys == x], axis=0) for x in np.unique(keys)]
        data = cube.chunk(CHUNKS[where]) if where in CHUNKS else cube
        first = partial(ours, data, statistic, key, np.nan if where == FILLED else None)
        second = partial(xarrays, data, statistic, key)
        calls = {"kernelops": first, "xarray": second}
        openers = {name: partial(checked, call, expected) for name, call in calls.items()}
        print(f"{label:<42} {with_times(ratios_of(openers, PACE, 3)['xarray'])}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
