"""The reductions of a `Segments`, on checked arguments.

Each first asks the back end for a kernel. Without one, it is composed from the sum, the extremes,
and NumPy's or CuPy's own operations. So a GPU, and a CPU without a compiler, have them all.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._types import (
    ARGMAX,
    ARGMIN,
    COUNT,
    MAX,
    MEAN,
    MIN,
    PROD,
    SUM,
    VARIANCE,
    Array,
    Reduction,
    Shape,
    Target,
    Terms,
)
from ..back_ends import Keys
from ..promotion import accumulator

_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_NOWHERE = np.iinfo(np.int64).max
# A formula holds about four arrays of float64 at once.
_FORMULA_BYTES = 32


def reduce(keys: Keys, reduction: Reduction, terms: Terms, target: Target) -> Array:
    if reduction == MEAN and terms.weights is not None:
        return _weighted_mean(keys, terms, target)
    # A kernel cannot tell an empty sum from one that cancels, and would fill both complex parts.
    own_fill = int(reduction == PROD)
    fills_itself = reduction not in (SUM, PROD, COUNT) and target.dtype.kind != "c"
    if not fills_itself and target.fill != own_fill:
        result = reduce(keys, reduction, terms, _aside(target, own_fill))
        return _fill_empty(keys, result, terms, target)
    if reduction == COUNT and not terms.skipna:
        sizes = keys.xp.broadcast_to(_sizes(keys, terms.data.ndim), target.shape)
        return keys.deliver(sizes.copy(), target.dtype, target.out)
    if (found := keys.reduce(reduction, terms, target)) is not None:
        return found
    if keys.compact:
        return _of_used_segments(
            keys, target, lambda own, part: reduce(own, reduction, terms, part)
        )
    working = _working_dtype(reduction, terms, target.dtype)

    def formula(part: Terms) -> Array:
        values = _values(keys, part, working)
        return _FORMULAS[reduction](
            _Tile(keys, values, terms.skipna), reduction, target.fill, terms.ddof
        )

    return _by_tiles(keys, terms, target, _FORMULA_BYTES, formula)


def softmax(keys: Keys, terms: Terms, target: Target) -> Array:
    keys = keys.compact[1] if keys.compact else keys
    working = _exponent_dtype(terms, target.dtype)
    with np.errstate(all="ignore"):
        _, powers, totals = _exponentials(keys, terms, working)
        result = _normalise(keys, True, powers, totals, overwrites=True)
        return keys.deliver(result, target.dtype, target.out)


def logsumexp(keys: Keys, terms: Terms, target: Target) -> Array:
    if target.fill != -np.inf:
        return _fill_empty(keys, logsumexp(keys, terms, _aside(target, -np.inf)), terms, target)
    if keys.compact:
        return _of_used_segments(keys, target, lambda own, part: logsumexp(own, terms, part))
    working = _exponent_dtype(terms, target.dtype)

    def formula(part: Terms) -> Array:
        shift, _, totals = _exponentials(keys, part, working)
        result: Array = keys.xp.log(totals) + shift
        return result

    return _by_tiles(keys, terms, target, 2 * working.itemsize, formula)


def dots(keys: Keys, data: Array, indices: Array | None, table: Array, shape: Shape) -> Array:
    """The gradient of a weighted sum's weights, which have `shape`. `table` is that of the sum."""
    if (found := keys.dots(data, indices, table, shape)) is not None:
        return found
    products = keys.take(data, indices, data.dtype) * keys.expand(table, 0)
    sums: Array = products.sum(axis=tuple(range(len(shape), data.ndim)))
    return _zero_dropped_rows(keys, sums)


def _of_used_segments(
    keys: Keys, target: Target, compute: Callable[[Keys, Target], Array]
) -> Array:
    """A formula holds several arrays with a row for each segment, so empty ones are left out."""
    assert keys.compact
    used, compact = keys.compact
    rows = compute(compact, target._replace(shape=(len(used), *target.shape[1:]), out=None))
    result = keys.allocate(target.shape, target.dtype)
    result[...] = target.fill
    result[used] = rows
    return keys.deliver(result, target.dtype, target.out)


def _aside(target: Target, fill: Any) -> Target:
    return Target(target.shape, accumulator(target.dtype), fill, None)


def _sizes(keys: Keys, ndim: int) -> Array:
    return _with_axes(keys.sizes(), ndim)


def _with_axes(array: Array, ndim: int) -> Array:
    return array[(..., *[np.newaxis] * (ndim - array.ndim))]


def _fill_empty(keys: Keys, result: Array, terms: Terms, target: Target) -> Array:
    if terms.skipna:
        counts = reduce(keys, COUNT, terms, Target(target.shape, _INT64, 0, None))
    else:
        counts = _sizes(keys, result.ndim)
    filled = keys.xp.where(counts == 0, result.dtype.type(target.fill), result)
    with np.errstate(all="ignore"):
        return keys.deliver(filled, target.dtype, target.out)


def _weighted_mean(keys: Keys, terms: Terms, target: Target) -> Array:
    assert terms.weights is not None
    sums = reduce(keys, SUM, terms, _aside(target, 0))
    real = sums.real.dtype

    def weights_of_present(part: Terms) -> Array:
        assert part.weights is not None
        tile = _Tile(keys, _values(keys, part, sums.dtype), skipna=True)
        weights = _with_axes(keys.take(part.weights, None, real), sums.ndim)
        return tile.reduce(SUM, tile.where_present(weights, 0))

    if terms.skipna:
        aside = Target(target.shape, real, 0, None)
        # With weights, a kernel's count is the sum of those of the values that are present.
        totals = keys.reduce(COUNT, terms, aside)
        if totals is None:
            totals = _by_tiles(keys, terms, aside, _FORMULA_BYTES, weights_of_present)
    else:
        aside = Target((keys.segments, *terms.weights.shape[1:]), real, 0, None)
        totals = _with_axes(reduce(keys, SUM, Terms(terms.weights), aside), sums.ndim)
    with np.errstate(all="ignore"):
        return _fill_empty(keys, sums / totals, terms, target)


def _exponent_dtype(terms: Terms, dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.result_type(accumulator(terms.data.dtype), accumulator(dtype))


def _exponentials(keys: Keys, terms: Terms, dtype: np.dtype[Any]) -> tuple[Array, Array, Array]:
    """Each segment's highest value, the exponential of each value less that, and their sums."""
    x = keys.take(terms.data, terms.indices, dtype)
    target = Target((keys.segments, *x.shape[1:]), dtype, 0, None)
    highest = reduce(keys, MAX, Terms(x, skipna=terms.skipna), target)
    # An infinite shift would turn the sum of a segment of -inf, which is 0, into NaN.
    shift = keys.xp.where(keys.xp.isfinite(highest), highest, dtype.type(0))
    is_copy = x is not terms.data and x.base is None
    powers = _normalise(keys, False, x, shift, overwrites=is_copy)
    return shift, powers, reduce(keys, SUM, Terms(powers, skipna=terms.skipna), target)


def _normalise(keys: Keys, divides: bool, x: Array, table: Array, overwrites: bool) -> Array:
    if (found := keys.normalise(divides, x, table, overwrites)) is not None:
        return found
    xp, result = keys.xp, keys.expand(table, 0)
    if not divides:
        powers: Array = xp.exp(xp.subtract(x, result, out=result), out=result)
        return powers
    return _zero_dropped_rows(keys, xp.divide(x, result, out=result))


def _zero_dropped_rows(keys: Keys, rows: Array) -> Array:
    zeroed: Array = keys.xp.where(_with_axes(keys.keys, rows.ndim) < 0, rows.dtype.type(0), rows)
    return zeroed


def _by_tiles(
    keys: Keys, terms: Terms, target: Target, cost: int, formula: Callable[[Terms], Array]
) -> Array:
    """Apply `formula` to a few columns at a time. It holds `cost` bytes for each number."""
    result, weights = None, terms.weights
    with np.errstate(all="ignore"):
        for columns in keys.column_tiles(target.shape[1:], cost):
            if not columns:
                return keys.deliver(formula(terms), target.dtype, target.out)
            index = (slice(None), *columns)
            part = terms._replace(data=terms.data[index])
            if weights is not None:
                own = (
                    x if size > 1 else slice(None)
                    for x, size in zip(index, weights.shape, strict=False)
                )
                part = part._replace(weights=weights[tuple(own)])
            if result is None:
                result = keys.allocate(target.shape, target.dtype)
            keys.deliver(formula(part), target.dtype, result[index])
    assert result is not None
    return keys.deliver(result, target.dtype, target.out)


def _working_dtype(reduction: Reduction, terms: Terms, result: np.dtype[Any]) -> np.dtype[Any]:
    arrays = [terms.data] if terms.weights is None else [terms.data, terms.weights]
    own = np.result_type(*(accumulator(x.dtype) for x in arrays))
    if reduction in (COUNT, ARGMAX, ARGMIN):
        return own
    if result.kind in "biu":
        return result
    return np.result_type(own, _FLOAT64 if reduction == VARIANCE else accumulator(result))


def _values(keys: Keys, terms: Terms, dtype: np.dtype[Any]) -> Array:
    values = keys.take(terms.data, terms.indices, dtype)
    if terms.weights is None:
        return values
    real = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    weighed: Array = values * _with_axes(keys.take(terms.weights, None, real), values.ndim)
    return weighed


class _Tile:
    """A dense array of values, with a row for each key."""

    def __init__(self, keys: Keys, values: Array, skipna: bool) -> None:
        self.keys, self.xp, self.values = keys, keys.xp, values
        self._present = values == values if skipna else None

    def reduce(self, reduction: Reduction, values: Array, fill: Any = 0) -> Array:
        target = Target((self.keys.segments, *values.shape[1:]), values.dtype, fill, None)
        result = self.keys.reduce(reduction, Terms(values), target)
        assert result is not None
        return result

    def where_present(self, values: Array, otherwise: Any) -> Array:
        if self._present is None:
            return values
        chosen: Array = self.xp.where(self._present, values, values.dtype.type(otherwise))
        return chosen

    def counts(self) -> Array:
        if self._present is None:
            return _sizes(self.keys, self.values.ndim)
        return self.reduce(SUM, self._present.astype(_INT64))

    def extreme(self, reduction: Reduction) -> Array:
        worst = -np.inf if reduction == MAX else np.inf
        return self.reduce(reduction, self.where_present(self.values, worst))

    def filled(self, result: Array, counts: Array, fill: Any) -> Array:
        chosen: Array = self.xp.where(counts == 0, result.dtype.type(fill), result)
        return chosen


def _total(tile: _Tile, reduction: Reduction, identity: Any, ddof: float) -> Array:
    return tile.reduce(reduction, tile.where_present(tile.values, identity), identity)


def _count(tile: _Tile, reduction: Reduction, fill: Any, ddof: float) -> Array:
    return tile.counts()


def _mean(tile: _Tile, reduction: Reduction, fill: Any, ddof: float) -> Array:
    # A mean of float32 is summed in float64, so it does not overflow where a sum would.
    diluted, counts = tile.reduce(MEAN, tile.where_present(tile.values, 0)), tile.counts()
    return tile.filled(diluted * (_sizes(tile.keys, diluted.ndim) / counts), counts, fill)


def _extreme(tile: _Tile, reduction: Reduction, fill: Any, ddof: float) -> Array:
    return tile.filled(tile.extreme(reduction), tile.counts(), fill)


def _variance(tile: _Tile, reduction: Reduction, fill: Any, ddof: float) -> Array:
    """In two passes. The deviations' own sum corrects the rounding of the mean."""
    xp, counts = tile.xp, tile.counts()
    values = tile.values
    if values.dtype.kind == "f":  # The sum of huge values would overflow.
        values = values - tile.keys.expand(tile.extreme(MAX), 0)
    means = tile.reduce(SUM, tile.where_present(values, 0)) / counts
    deviations = tile.where_present(values - tile.keys.expand(means, 0), 0)
    drift = xp.square(xp.abs(tile.reduce(SUM, deviations))) / counts
    spread = xp.maximum(tile.reduce(SUM, xp.square(xp.abs(deviations))) - drift, 0)
    return tile.filled(xp.where(counts > ddof, spread / (counts - ddof), np.nan), counts, fill)


def _first_position(tile: _Tile, reduction: Reduction, fill: Any, ddof: float) -> Array:
    xp, values = tile.xp, tile.values
    best = tile.keys.expand(tile.extreme(MAX if reduction == ARGMAX else MIN), 0)
    wins = tile.where_present((values == best) | (values != values), False)
    positions = xp.where(wins, _with_axes(xp.arange(len(values)), values.ndim), _NOWHERE)
    first = tile.reduce(MIN, positions, _NOWHERE)
    found: Array = xp.where(first == _NOWHERE, np.int64(fill), first)
    return found


_FORMULAS = {
    SUM: _total,
    PROD: _total,
    COUNT: _count,
    MEAN: _mean,
    MAX: _extreme,
    MIN: _extreme,
    VARIANCE: _variance,
    ARGMAX: _first_position,
    ARGMIN: _first_position,
}
