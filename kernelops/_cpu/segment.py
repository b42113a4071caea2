"""Segment reductions and gradients of checked arguments: native where the dtype has a kernel."""

from collections.abc import Callable

import numpy as np

from .._types import MEAN, PROD, SUM, Array, Reduction, Target
from . import native
from .memory import allocate, clean, deliver
from .segment_numpy import reduce_runs

# The most data that is converted at once for a native kernel.
_COPY_BYTES = 8 << 20
_INT64 = np.dtype(np.int64)


def reduce_sorted(
    reduction: Reduction,
    data: Array,
    indices: Array | None,
    ids: Array,
    weights: Array | None,
    target: Target,
) -> Array:
    result = allocate(target.shape, target.dtype)
    ids = _clean_ids(ids)
    indices = None if indices is None else _clean_ids(indices)
    factors = _clean_weights(weights, target)

    def kernel(block: Array, out: Array) -> Array | None:
        if indices is None:
            return native.kernels.reduce_sorted(reduction, block, ids, len(out), _fill(target), out)
        return native.kernels.reduce_sparse(reduction, block, indices, ids, len(out), factors, out)

    if not _run_native(kernel, reduction, data, ids, result):
        reduce_runs(
            reduction,
            data,
            None if indices is None else (indices,),
            ids,
            target.fill,
            result,
            weights,
        )
    return deliver(result, target.out)


def reduce_unsorted(reduction: Reduction, data: Array, ids: Array, target: Target) -> Array:
    result = allocate(target.shape, target.dtype)
    if ids.ndim == 0:
        data, ids = data[np.newaxis], ids[np.newaxis]
    ids = _clean_ids(ids)

    def kernel(block: Array, out: Array) -> Array | None:
        return native.kernels.reduce_unsorted(reduction, block, ids, len(out), _fill(target), out)

    if not _run_native(kernel, reduction, data, ids, result):
        flat = ids.ravel()
        order = np.argsort(flat, kind="stable")[np.count_nonzero(flat < 0) :]
        rows = np.unravel_index(order, ids.shape) if ids.size else None
        reduce_runs(reduction, data, rows, flat[order], target.fill, result)
    return deliver(result, target.out)


def sparse_gradient(
    reduction: Reduction,
    grad: Array,
    indices: Array,
    ids: Array,
    weights: Array | None,
    target: Target,
) -> Array:
    result = allocate(target.shape, target.dtype)
    indices, ids = _clean_ids(indices), _clean_ids(ids)
    factors = _clean_weights(weights, target)

    def kernel(block: Array, out: Array) -> Array | None:
        return native.kernels.sparse_gradient(
            reduction, block, indices, ids, len(out), factors, out
        )

    if not _run_native(kernel, reduction, grad, ids, result):
        order = np.argsort(indices, kind="stable")
        rows, divisors = ids[order], None
        weights = None if weights is None else weights[order]
        if reduction != SUM:
            counts = np.bincount(rows)[rows]
            divisors = counts if reduction == MEAN else np.sqrt(counts)
        reduce_runs(SUM, grad, (rows,), indices[order], 0, result, weights, divisors)
    return deliver(result, target.out)


def rank_ids(ids: Array, limit: int) -> tuple[Array, Array]:
    """The distinct ids in order, and the place of each id among them."""
    ranked = native.kernels.rank_ids(_clean_ids(ids), limit)
    distinct, ranks = ranked or np.unique(ids, return_inverse=True)
    return distinct.astype(np.result_type(ids.dtype), copy=False), ranks


def _clean_weights(weights: Array | None, target: Target) -> Array | None:
    if weights is None:
        return None
    return clean(weights, np.finfo(np.promote_types(target.dtype, np.float32)).dtype)


def _clean_ids(ids: Array) -> Array:
    return clean(ids, ids.dtype if ids.dtype == np.int32 else _INT64)


def _fill(target: Target) -> float:
    return float(target.fill)


def _run_native(
    kernel: Callable[[Array, Array], Array | None],
    reduction: Reduction,
    data: Array,
    ids: Array,
    result: Array,
) -> bool:
    """Fill `result` through a native kernel, or return False if there is none for this data."""
    if result.size == 0 or kernel(data, result) is not None:
        return True
    has_kernel = data.dtype.char in ("efd" if reduction == PROD else "efdFD")
    if native.isa == "numpy" or not has_kernel:
        return False
    if data.nbytes > _COPY_BYTES and len(data) > 2 * ids.size:
        return False  # a few rows of a large table: gathering them beats converting it
    working = np.promote_types(result.dtype, np.float32)

    def by_columns(block: Array, out: Array) -> bool:
        # Halving the longest axis of a row bounds each copy by _COPY_BYTES, or by one column.
        row = out.shape[1:]
        if block.size * working.itemsize > _COPY_BYTES and max(row, default=1) > 1:
            axis = int(np.argmax(row)) - len(row)
            halves = np.array_split(block, 2, axis), np.array_split(out, 2, axis)
            return all(map(by_columns, *halves))
        part = allocate(out.shape, working)
        if kernel(clean(block, working), part) is None:
            return False
        with np.errstate(all="ignore"):
            out[...] = part
        return True

    return by_columns(data, result)
