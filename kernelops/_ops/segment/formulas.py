"""Each reduction as a formula of sums, extremes, and NumPy's or CuPy's own operations."""

from typing import Any

import numpy as np

from ..._types import MOMENTS, POSITIONS, Array, Reduction, Target, Terms, with_axes
from ..back_ends import CheckedIds

_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_NOWHERE = np.iinfo(np.int64).max


class Tile:
    """A dense array of values, with a row for each id."""

    def __init__(self, ids: CheckedIds, values: Array, skipna: bool) -> None:
        self.ids, self.xp, self.values = ids, ids.xp, values
        self._present = values == values if skipna else None

    def apply(self, reduction: Reduction, values: Array, fill: Any = 0) -> Array:
        averages_integers = reduction in ("mean", "sqrt_n") and values.dtype.kind in "biu"
        dtype = _FLOAT64 if averages_integers else values.dtype
        target = Target((self.ids.segments, *values.shape[1:]), dtype, fill=fill)
        result = self.ids.run_kernel(reduction, Terms(values), target)
        assert result is not None
        return result

    def where_present(self, values: Array, otherwise: Any) -> Array:
        if self._present is None:
            return values
        chosen: Array = self.xp.where(self._present, values, values.dtype.type(otherwise))
        return chosen

    def counts(self) -> Array:
        if self._present is None:
            return with_axes(self.ids.sizes(), self.values.ndim)
        return self.apply("sum", self._present.astype(_INT64))

    def extreme(self, reduction: Reduction) -> Array:
        worst = -np.inf if reduction == "max" else np.inf
        return self.apply(reduction, self.where_present(self.values, worst))

    def filled(self, result: Array, counts: Array, fill: Any) -> Array:
        chosen: Array = self.xp.where(counts == 0, result.dtype.type(fill), result)
        return chosen


def by_formula(tile: Tile, reduction: Reduction, fill: Any, ddof: float) -> Array:
    """Reduce each segment of a tile. `fill` must be 0 for a sum, and 1 for a product."""
    if reduction in ("sum", "prod"):
        return tile.apply(reduction, tile.where_present(tile.values, fill), fill)
    if reduction in POSITIONS:
        return _first_position(tile, reduction, fill)
    if reduction in ("first", "last"):
        return _end(tile, reduction, fill)
    xp, counts = tile.xp, tile.counts()
    if reduction == "count":
        return counts
    if reduction in MOMENTS:
        return _moments(tile, reduction, counts)
    if reduction in ("max", "min"):
        result = tile.extreme(reduction)
    elif reduction == "mean":  # The kernel of a mean does not overflow where that of a sum would.
        diluted = tile.apply("mean", tile.where_present(tile.values, 0))
        result = diluted * (with_axes(tile.ids.sizes(), diluted.ndim) / counts)
    else:
        assert reduction in ("var", "std")
        variance = xp.where(counts > ddof, _deviations(tile, counts)[1] / (counts - ddof), np.nan)
        result = variance if reduction == "var" else xp.sqrt(variance)
    return tile.filled(result, counts, fill)


def _deviations(tile: Tile, counts: Array) -> tuple[Array, Array, Array]:
    """The sum, the squares and the shift of `Segments.moments`, in two passes."""
    xp, values = tile.xp, tile.values
    if may_round(values.dtype):
        highest, values = below_highest(tile.ids, values)
        rest = highest & highest.dtype.type(2047)  # float64 holds the other 53 bits.
        shift, extra = highest - rest, rest * counts.astype(_FLOAT64)
    else:  # The sum of huge values would overflow.
        shift, extra = tile.apply("max", tile.where_present(values.real, -np.inf)), 0
        values = values - tile.ids.expand(shift, 0)
    sums = tile.apply("sum", tile.where_present(values, 0))
    deviations = tile.where_present(values - tile.ids.expand(sums / counts, 0), 0)
    # The deviations' own sum corrects the rounding of the mean.
    drift = xp.square(xp.abs(tile.apply("sum", deviations))) / counts
    squares = xp.maximum(tile.apply("sum", xp.square(xp.abs(deviations))) - drift, 0)
    return sums + extra, squares, shift


def _moments(tile: Tile, reduction: Reduction, counts: Array) -> Array:
    is_of_mean = reduction == "mean_moments"
    sums = (by_formula(tile, "sum", 0, 0),) if is_of_mean else _deviations(tile, counts)
    result: Array = tile.xp.empty((MOMENTS[reduction], *sums[0].shape), sums[0].dtype)
    for row, moment in enumerate((counts, *sums)):
        tile.xp.copyto(result[row], tile.filled(moment, counts, 0))
    return result.reshape(len(result) * tile.ids.segments, *result.shape[2:])


def _first_position(tile: Tile, reduction: Reduction, fill: Any) -> Array:
    xp, values = tile.xp, tile.values
    best = tile.ids.expand(tile.extreme("max" if reduction == "argmax" else "min"), 0)
    wins = tile.where_present((values == best) | (values != values), False)
    positions = xp.where(wins, with_axes(xp.arange(len(values)), values.ndim), _NOWHERE)
    first = tile.apply("min", positions, _NOWHERE)
    found: Array = xp.where(first == _NOWHERE, np.int64(fill), first)
    return found


def _end(tile: Tile, reduction: Reduction, fill: Any) -> Array:
    xp, values = tile.xp, tile.values
    if values.size == 0:
        nothing: Array = xp.full((tile.ids.segments, *values.shape[1:]), fill, values.dtype)
        return nothing
    extreme, nowhere = ("min", _NOWHERE) if reduction == "first" else ("max", -1)
    flat = tile.where_present(xp.arange(values.size).reshape(values.shape), nowhere)
    ends = tile.apply(extreme, flat, nowhere)
    found = values.reshape(-1)[xp.clip(ends, 0, values.size - 1)]
    return tile.filled(found, ends != nowhere, fill)


def may_round(dtype: np.dtype[Any]) -> bool:
    """Whether `dtype` has integers that float64 cannot tell apart."""
    return dtype.kind in "iu" and dtype.itemsize == 8


def below_highest(ids: CheckedIds, integers: Array) -> tuple[Array, Array]:
    """Return each segment's maximum, and ``x - maximum``, which is exact before it is rounded."""
    highest = Tile(ids, integers, skipna=False).apply("max", integers)
    distances = ids.expand(highest, 0).view(np.uint64) - integers.view(np.uint64)
    return highest, distances * np.float64(-1)
