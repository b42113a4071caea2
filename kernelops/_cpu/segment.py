"""Segment reductions and gradients of checked arguments: native where the dtype has a kernel."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from .._types import MEAN, PROD, SUM, Array, Reduction, Target
from . import bfloat16, native
from .memory import allocate, contiguous, deliver, destination, is_contiguous, tiles
from .segment_numpy import reduce_runs
from .segment_rows import Rows, private
from .segment_table import Table

# The most data that is converted at once for a tuned kernel.
_COPY_BYTES = 8 << 20
# A longer row is reduced in pieces, so that a tile of one row stays small.
_MOST_COLUMNS = 1 << 18
_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


def reduce_sorted(
    reduction: Reduction,
    data: Array,
    indices: Array | None,
    ids: Array,
    weights: Array | None,
    target: Target,
) -> Array:
    result = destination(target.out, target.shape, target.dtype, data, indices, ids, weights)
    ids = contiguous_ids(ids)
    indices = None if indices is None else contiguous_ids(indices)
    factors = _contiguous_weights(weights, target)

    def kernel(block: Array, out: Array) -> Array | None:
        if indices is None:
            return native.kernels.reduce_sorted(reduction, block, ids, len(out), _fill(target), out)
        return native.kernels.reduce_sparse(reduction, block, indices, ids, len(out), factors, out)

    rows = Rows(data, 1, indices, weights)
    if not _run_tuned(kernel, reduction, rows, result):
        reduce_any(reduction, rows, ids, target.fill, result, is_sorted=True)
    return deliver(result, target.out)


def reduce_unsorted(reduction: Reduction, data: Array, ids: Array, target: Target) -> Array:
    result = destination(target.out, target.shape, target.dtype, data, ids)
    if ids.ndim == 0:
        data, ids = data[np.newaxis], ids[np.newaxis]
    ids = contiguous_ids(ids)

    def kernel(block: Array, out: Array) -> Array | None:
        return native.kernels.reduce_unsorted(reduction, block, ids, len(out), _fill(target), out)

    rows = Rows(data, ids.ndim)
    if not _run_tuned(kernel, reduction, rows, result):
        reduce_any(reduction, rows, ids.reshape(-1), target.fill, result)
    return deliver(result, target.out)


def sparse_gradient(
    reduction: Reduction,
    grad: Array,
    indices: Array,
    ids: Array,
    weights: Array | None,
    target: Target,
) -> Array:
    result = destination(target.out, target.shape, target.dtype, grad, indices, ids, weights)
    indices, ids = contiguous_ids(indices), contiguous_ids(ids)
    factors = _contiguous_weights(weights, target)

    def kernel(block: Array, out: Array) -> Array | None:
        return native.kernels.sparse_gradient(
            reduction, block, indices, ids, len(out), factors, out
        )

    if not _run_tuned(kernel, reduction, Rows(grad, 1, ids), result):
        divisors = None
        if reduction != SUM:
            ids = private(ids)
            counts = np.zeros(min(len(grad), int(ids.max(initial=0)) + 1))
            np.add.at(counts, ids, 1.0)
            divisors = counts[ids] if reduction == MEAN else np.sqrt(counts[ids])
        reduce_any(SUM, Rows(grad, 1, ids, weights, divisors), indices, 0, result)
    return deliver(result, target.out)


def rank_ids(ids: Array, limit: int) -> tuple[Array, Array]:
    """The distinct ids in order, and the place of each id among them."""
    ranked = native.kernels.rank_ids(contiguous_ids(ids), limit)
    distinct, ranks = ranked or np.unique(ids, return_inverse=True)
    return distinct.astype(np.result_type(ids.dtype), copy=False), ranks


def add_rows(table: Array, used: Array, rows: Array, scale: float) -> None:
    """``table[used] += scale * rows``, for distinct indices. It may change `rows`."""
    if not native.kernels.add_rows(rows, contiguous_ids(used), scale, table):
        with np.errstate(all="ignore"):
            by_scale = rows.view(rows.real.dtype) if rows.dtype.kind == "c" else rows
            by_scale *= scale
            rows += table[used]
            table[used] = rows


def _contiguous_weights(weights: Array | None, target: Target) -> Array | None:
    if weights is None:
        return None
    working = np.finfo(np.promote_types(target.dtype, np.float32)).dtype
    return contiguous(weights, working)


def contiguous_ids(ids: Array) -> Array:
    if ids.dtype in (_INT32, _INT64) and ids.flags.c_contiguous and ids.flags.aligned:
        return ids  # `contiguous` takes a microsecond to find that.
    return contiguous(ids, ids.dtype if ids.dtype == np.int32 else _INT64)


def _fill(target: Target) -> float:
    return float(target.fill)


def _run_tuned(
    kernel: Callable[[Array, Array], Array | None], reduction: Reduction, rows: Rows, result: Array
) -> bool:
    """Fill `result` through a tuned kernel, or return False if none suits this data."""
    data = rows.data
    if result.size == 0 or kernel(data, result) is not None:
        return True
    if native.isa == "numpy" or data.dtype.char not in ("efd" if reduction == PROD else "efdFD"):
        return False
    working = np.promote_types(result.dtype, np.float32)
    if not is_contiguous(data, working):
        # A copy pays only where rows are gathered, and most of them are.
        is_reused = rows.indices is not None and 2 * rows.count >= len(data)
        if not is_reused or data.size * working.itemsize > _COPY_BYTES:
            return False
    part = result if is_contiguous(result, working) else allocate(result.shape, working)
    if kernel(contiguous(data, working), part) is None:
        return False
    if part is not result:
        with np.errstate(all="ignore"):
            result[...] = part
    return True


def reduce_any(
    reduction: Reduction, rows: Rows, keys: Array, fill: Any, result: Array, is_sorted: bool = False
) -> None:
    """Any dtype and layout, with or without a compiler."""
    if bfloat16.matches(result.dtype):
        floats = allocate(result.shape, np.dtype(np.float32))
        reduce_any(reduction, rows, keys, fill, floats, is_sorted)
        with np.errstate(all="ignore"):
            result[...] = floats
        return
    for _, columns in tiles(result.shape[1:], _MOST_COLUMNS):
        own_keys, part = keys, result[(slice(None), *columns)]
        index: Any = (..., *columns)
        own = dataclasses.replace(rows, data=rows.data[index])
        table = Table(reduction, own, fill, part)
        with np.errstate(all="ignore"):
            if table.fits and (table.has_kernel or not is_sorted):
                table.reduce(keys)
                continue
            if not is_sorted:
                keys = private(keys)
                order = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]
                own, own_keys = own.in_order(order), keys[order]
            reduce_runs(reduction, own, own_keys, fill, part)
