"""A monthly climatology with xarray on Dask, in this process or on a cluster."""

import argparse
import contextlib

import dask.array as da
import distributed
import numpy as np
import xarray as xr
from flox.xarray import xarray_reduce
from side_by_side import Array, compare

import kernelops.flox


def with_kernelops(cube: xr.DataArray) -> Array:
    means = xarray_reduce(cube, cube.time.dt.month, func=kernelops.flox.nanmean)
    spreads = xarray_reduce(cube, cube.time.dt.month, func=kernelops.flox.nanstd)
    return warm_threshold(means, spreads)


def with_xarray(cube: xr.DataArray) -> Array:
    months = cube.groupby("time.month")
    return warm_threshold(months.mean(), months.std())


def warm_threshold(means: xr.DataArray, spreads: xr.DataArray) -> Array:
    """Nothing has been computed up to here, so one pass over the blocks serves both."""
    return np.asarray(means + 2 * spreads)


def temperatures(years: int, places: tuple[int, int]) -> xr.DataArray:
    """Daily maps with gaps, in a block for each year. `xr.open_zarr` gives such an array too."""
    rng, shape, chunks = da.random.default_rng(0), (365 * years, *places), (365, *places)
    values = rng.normal(280, 9, shape, chunks=chunks).astype("float32")
    values = da.where(rng.random(shape, chunks=chunks) < 0.1, np.nan, values)
    time = xr.date_range("2001-01-01", periods=shape[0])
    return xr.DataArray(values, {"time": time}, ("time", "latitude", "longitude"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", nargs="?", help="that of a Dask scheduler, as tcp://host:8786")
    parser.add_argument("--small", action="store_true", help="a size that takes a moment")
    options = parser.parse_args()
    with distributed.Client(options.address) if options.address else contextlib.nullcontext():
        cube = (temperatures(2, (4, 8)) if options.small else temperatures(10, (60, 120))).persist()
        print(f"{cube.size:,} temperatures in {cube.data.npartitions} blocks, a tenth missing.")
        compare(lambda: with_kernelops(cube), lambda: with_xarray(cube), 1e-5, other="xarray")


if __name__ == "__main__":
    main()
