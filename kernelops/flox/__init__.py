"""The reductions of `Segments`, for group-bys that flox plans on xarray, Dask and NumPy arrays.

Each is a `flox.Aggregation` with the name of flox's own reduction. Pass it as `func`.

Examples
--------
>>> import flox, numpy as np, kernelops.flox
>>> rain, cities = np.array([4.0, np.nan, 8.0, 1.0]), np.array(["Oslo", "Lima", "Oslo", "Lima"])
>>> flox.groupby_reduce(rain, cities, func=kernelops.flox.nanmean)[0]
array([1., 6.])
"""

from importlib.util import find_spec

if find_spec("flox") is None:
    raise ModuleNotFoundError("kernelops.flox needs flox; install the flox extra", name="flox")

from . import _aggregations as _make

count = _make.count()
sum, nansum = _make.total("sum"), _make.total("nansum")
prod, nanprod = _make.total("prod"), _make.total("nanprod")
mean, nanmean = _make.statistic("mean"), _make.statistic("nanmean")
var, nanvar = _make.statistic("var"), _make.statistic("nanvar")
std, nanstd = _make.statistic("std"), _make.statistic("nanstd")
min, nanmin = _make.extreme("min"), _make.NanExtreme("nanmin")
max, nanmax = _make.extreme("max"), _make.NanExtreme("nanmax")
argmin, nanargmin = _make.position("argmin"), _make.position("nanargmin")
argmax, nanargmax = _make.position("argmax"), _make.position("nanargmax")
first, nanfirst = _make.end("first"), _make.end("nanfirst")
last, nanlast = _make.end("last"), _make.end("nanlast")
median, nanmedian = _make.quantile("median"), _make.quantile("nanmedian")
quantile, nanquantile = _make.quantile("quantile"), _make.quantile("nanquantile")
