"""Composed reductions: what no kernel reads or computes, made of what the kernels do.

Each first asks the back end for a kernel. Without one, a few columns at a time are converted, and
reduced by one of formulas.py.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._cpu import segment_rows
from ..._types import (
    BASIC,
    CODES,
    MOMENTS,
    POSITIONS,
    SHRINK,
    Array,
    Reduction,
    Shape,
    Target,
    Terms,
    accumulator,
    with_axes,
)
from ..back_ends import CheckedIds
from .formulas import Tile, below_highest, by_formula, may_round
from .quantiles import quantiles_of

_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)
_SPREADS = ("var", "std", "var_moments")
# These give their own value for an empty segment, and cannot tell it from a true result.
_OWN_FILLS = {"sum": 0, "prod": 1, "count": 0, "logsumexp": -np.inf}
# A formula holds about four arrays of float64 at once.
_FORMULA_BYTES = 32
# From this size on, a slice of the data is worth a call of its own.
SLICE_NUMBERS = 1 << 14


def compute(ids: CheckedIds, reduction: Reduction, terms: Terms, target: Target) -> Array:
    if reduction == "softmax":
        return _softmax(ids, terms, target)
    if reduction == "quantile":
        return quantiles_of(ids, terms, target)
    if reduction == "mean" and terms.weights is not None:
        return _weighted_mean(ids, terms, target)
    # A kernel would put the fill into both parts of a complex number.
    own_fill = _OWN_FILLS.get(reduction, 0 if target.dtype.kind == "c" else None)
    if own_fill is not None and target.fill != own_fill:
        result = compute(ids, reduction, terms, _temporary(target, own_fill))
        return _fill_empty(ids, result, terms, target)
    if reduction == "count" and not terms.skipna:
        sizes = ids.xp.broadcast_to(with_axes(ids.sizes(), terms.data.ndim), target.shape)
        return ids.arrays.deliver(sizes.copy(), target)
    if reduction in CODES and (found := ids.run_kernel(reduction, terms, target)) is not None:
        return found
    if terms.is_gradient and reduction != "sum":
        return compute(ids, "sum", _shared_by_uses(ids, reduction, terms), target)
    if ids.is_sparse and reduction not in MOMENTS:
        # A formula holds several arrays with a row for each segment, so empty ones are left out.
        used, compact = ids.compact()
        part = target._replace(shape=(len(used), *target.shape[1:]), out=None)
        return spread(ids, used, compute(compact, reduction, terms, part), target)
    if reduction == "logsumexp":
        return _logsumexp(ids, terms, target)
    if ids.xp is np and (axis := _axis_without_weights(ids, terms)):
        return _by_slices(ids, reduction, terms, target, axis)
    working = _working_dtype(reduction, terms, target.dtype)
    only_converts = reduction in BASIC and not terms.skipna

    def formula(part: Terms) -> Array:
        tile = Tile(ids, _values(ids, part, working), terms.skipna)
        if only_converts:
            return tile.apply(reduction, tile.values, target.fill)
        return by_formula(tile, reduction, target.fill, terms.ddof)

    cost = 2 * working.itemsize if only_converts else _FORMULA_BYTES
    return _by_tiles(ids, terms, target, cost, formula)


def _softmax(ids: CheckedIds, terms: Terms, target: Target) -> Array:
    ids = ids.compact()[1] if ids.is_sparse else ids
    working = _exponent_dtype(terms, target.dtype)
    with np.errstate(all="ignore"):
        _, powers, totals = _exponentials(ids, terms, working)
        result = _normalise(ids, True, powers, totals, overwrites=True)
        return ids.arrays.deliver(result, target)


def _logsumexp(ids: CheckedIds, terms: Terms, target: Target) -> Array:
    working = _exponent_dtype(terms, target.dtype)

    def formula(part: Terms) -> Array:
        shift, _, totals = _exponentials(ids, part, working)
        result: Array = ids.xp.log(totals) + shift
        return result

    return _by_tiles(ids, terms, target, 2 * working.itemsize, formula)


def row_dots(
    ids: CheckedIds, data: Array, indices: Array | None, table: Array, shape: Shape
) -> Array:
    """Return the gradient of a weighted sum's weights. `table` is the gradient of the sum."""
    if (found := segment_rows.dot_rows(ids, data, indices, table, shape)) is not None:
        return found
    products = ids.arrays.take(data, indices, data.dtype) * ids.expand(table, 0)
    sums: Array = products.sum(axis=tuple(range(len(shape), data.ndim)))
    return _zero_dropped_rows(ids, sums)


def spread(ids: CheckedIds, used: Array, rows: Array, target: Target) -> Array:
    """The whole result, from the rows of the segments that are used."""
    result = ids.arrays.destination(target, ids.source)
    result.fill(target.fill)
    with np.errstate(all="ignore"):
        ids.arrays.put(result, used, rows)
    return ids.arrays.deliver(result, target)


def real_parts(array: Array) -> Array:
    """View complex numbers as pairs of reals: a complex product turns an infinity into NaN."""
    return array[..., np.newaxis].view(array.real.dtype) if array.dtype.kind == "c" else array


def _shared_by_uses(ids: CheckedIds, reduction: Reduction, terms: Terms) -> Terms:
    """The gradient of an average, as a weighted sum."""
    assert terms.indices is not None
    _, sources = ids.borrow(terms.indices, len(terms.data)).compact()
    uses = sources.expand(sources.sizes(), 1)
    return terms._replace(weights=1 / (uses if reduction == "mean" else np.sqrt(uses)))


def _axis_without_weights(ids: CheckedIds, terms: Terms) -> int:
    """Return an axis with large slices along which the weights broadcast, or else 0."""
    shape, weighed = terms.data.shape, () if terms.weights is None else terms.weights.shape
    skipped = (axis for axis in range(1, len(weighed)) if weighed[axis] < shape[axis])
    numbers = ids.count * math.prod(shape[1:])
    return next((axis for axis in skipped if numbers >= SLICE_NUMBERS * shape[axis]), 0)


def _by_slices(
    ids: CheckedIds, reduction: Reduction, terms: Terms, target: Target, axis: int
) -> Array:
    assert terms.weights is not None
    result = ids.arrays.destination(target, ids.source, *terms[:3])
    weights = terms.weights.squeeze(axis)
    for data, part in zip(*(np.moveaxis(x, axis, 0) for x in (terms.data, result)), strict=True):
        own = terms._replace(data=data, weights=weights)
        compute(ids, reduction, own, target._replace(shape=part.shape, out=part))
    return ids.arrays.deliver(result, target)


def _temporary(target: Target, fill: Any) -> Target:
    return Target(target.shape, accumulator(target.dtype), fill=fill)


def _fill_empty(ids: CheckedIds, result: Array, terms: Terms, target: Target) -> Array:
    if terms.skipna:
        counts = compute(ids, "count", terms, Target(target.shape, _INT64))
    else:
        counts = with_axes(ids.sizes(), result.ndim)
    filled = ids.xp.where(counts == 0, result.dtype.type(target.fill), result)
    with np.errstate(all="ignore"):
        return ids.arrays.deliver(filled, target)


def _weighted_mean(ids: CheckedIds, terms: Terms, target: Target) -> Array:
    assert terms.weights is not None
    xp, (sums, totals) = ids.xp, _weighted_sums(ids, terms, target)
    with np.errstate(all="ignore"):
        means, is_safe = sums / totals, xp.isfinite(sums) & xp.isfinite(totals)
        if xp is not np or not is_safe.all():  # Reading `is_safe` would wait for a GPU.
            # Smaller weights give the same means, from sums that do not overflow.
            weights = ids.arrays.take(terms.weights, None, totals.dtype)
            smaller = weights * totals.dtype.type(SHRINK)
            sums, totals = _weighted_sums(ids, terms._replace(weights=smaller), target)
            means = xp.where(is_safe, means, sums / totals)
        return _fill_empty(ids, means, terms, target)


def _weighted_sums(ids: CheckedIds, terms: Terms, target: Target) -> tuple[Array, Array]:
    """Return each segment's weighted sum of values, and its sum of weights."""
    assert terms.weights is not None
    sums = compute(ids, "sum", terms, _temporary(target, 0))
    real = sums.real.dtype

    def weights_of_present(part: Terms) -> Array:
        assert part.weights is not None
        tile = Tile(ids, _values(ids, part, sums.dtype), skipna=True)
        weights = with_axes(ids.arrays.take(part.weights, None, real), sums.ndim)
        return tile.apply("sum", tile.where_present(weights, 0))

    if terms.skipna:
        temporary = Target(target.shape, real)
        # With weights, a kernel's count sums the weights of the values that are not NaN.
        totals = ids.run_kernel("count", terms, temporary)
        if totals is None:
            totals = _by_tiles(ids, terms, temporary, _FORMULA_BYTES, weights_of_present)
    else:
        temporary = Target((ids.segments, *terms.weights.shape[1:]), real)
        totals = with_axes(compute(ids, "sum", Terms(terms.weights), temporary), sums.ndim)
    return sums, totals


def _exponent_dtype(terms: Terms, dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.result_type(accumulator(terms.data.dtype), accumulator(dtype))


def _exponentials(
    ids: CheckedIds, terms: Terms, dtype: np.dtype[Any]
) -> tuple[Array, Array, Array]:
    """Return each segment's maximum, ``exp(x - maximum)`` for each value, and their sums."""
    if may_round(terms.data.dtype):
        integers = ids.arrays.take(terms.data, terms.indices, np.result_type(terms.data.dtype))
        highest, differences = below_highest(ids, integers)
        _, powers, totals = _exponentials(ids, Terms(differences), dtype)
        return ids.arrays.take(highest, None, dtype), powers, totals
    x = ids.arrays.take(terms.data, terms.indices, dtype)
    target = Target((ids.segments, *x.shape[1:]), dtype)
    highest = compute(ids, "max", Terms(x, skipna=terms.skipna), target)
    # An infinite shift would turn the sum of a segment of -inf, which is 0, into NaN.
    shift = ids.xp.where(ids.xp.isfinite(highest), highest, dtype.type(0))
    is_copy = x is not terms.data and x.base is None
    powers = _normalise(ids, False, x, shift, overwrites=is_copy)
    return shift, powers, compute(ids, "sum", Terms(powers, skipna=terms.skipna), target)


def _normalise(ids: CheckedIds, divides: bool, x: Array, table: Array, overwrites: bool) -> Array:
    if (found := segment_rows.normalise_rows(ids, divides, x, table, overwrites)) is not None:
        return found
    xp, result = ids.xp, ids.expand(table, 0)
    if not divides:
        powers: Array = xp.exp(xp.subtract(x, result, out=result), out=result)
        return powers
    return _zero_dropped_rows(ids, xp.divide(x, result, out=result))


def _zero_dropped_rows(ids: CheckedIds, rows: Array) -> Array:
    zeroed: Array = ids.xp.where(with_axes(ids.keys, rows.ndim) < 0, rows.dtype.type(0), rows)
    return zeroed


def _by_tiles(
    ids: CheckedIds, terms: Terms, target: Target, cost: int, formula: Callable[[Terms], Array]
) -> Array:
    """Apply `formula` to a few columns at a time. It holds `cost` bytes for each number."""
    result = None
    with np.errstate(all="ignore"):
        for columns in ids.arrays.column_tiles(ids.count, target.shape[1:], cost):
            if not columns:
                return ids.arrays.deliver(formula(terms), target)
            if result is None:
                result = ids.arrays.destination(target, ids.source, *terms[:3])
            index = (slice(None), *columns)
            ids.arrays.deliver(formula(_part(terms, index)), target._replace(out=result[index]))
    assert result is not None
    return ids.arrays.deliver(result, target)


def _part(terms: Terms, index: tuple[slice, ...]) -> Terms:
    if (weights := terms.weights) is not None:
        pairs = zip(index, weights.shape, strict=False)
        weights = weights[tuple(x if size > 1 else slice(None) for x, size in pairs)]
    return terms._replace(data=terms.data[index], weights=weights)


def _working_dtype(reduction: Reduction, terms: Terms, result: np.dtype[Any]) -> np.dtype[Any]:
    own = np.result_type(*map(accumulator, terms.dtypes()))
    averages_integers = reduction in ("mean", "sqrt_n") and own.kind in "biu"
    is_shifted_first = reduction in _SPREADS and may_round(own)
    if reduction in ("count", *POSITIONS) or averages_integers or is_shifted_first:
        return own
    if result.kind in "biu":
        return result
    return np.result_type(own, _FLOAT64 if reduction in _SPREADS else accumulator(result))


def _values(ids: CheckedIds, terms: Terms, dtype: np.dtype[Any]) -> Array:
    values = ids.arrays.take(terms.data, terms.indices, dtype)
    if terms.weights is None:
        return values
    parts = real_parts(values)
    weights = ids.arrays.take(terms.weights, None, parts.dtype)
    weighed: Array = parts * with_axes(weights, parts.ndim)
    return weighed.view(dtype)[..., 0] if dtype.kind == "c" else weighed
