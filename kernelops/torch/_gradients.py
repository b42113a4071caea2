"""The gradients of the operators, written in those operators. So they have gradients too."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._ops.segment.gradients import sparse_segment_mean_grad_compact
from ._arrays import Ids, joining_pytorch, to_array, to_tensor
from ._ids import keys_of
from ._operators import dots_op, expand_op, reduce_op, sizes_op

Gradients = tuple[Tensor | None, ...]
_NAMES = "indices data"


def _save(ctx: Any, *values: Any) -> None:
    """Save tensors through autograd, which checks that they do not change, and keep the rest."""
    ctx.others = [None if isinstance(x, Tensor) else x for x in values]
    ctx.save_for_backward(*[x if isinstance(x, Tensor) else None for x in values])


def _saved(ctx: Any) -> list[Any]:
    return [y if x is None else x for x, y in zip(ctx.saved_tensors, ctx.others, strict=True)]


def _unsqueezed(x: Tensor, ndim: int) -> Tensor:
    return x.reshape(*x.shape, *[1] * (ndim - x.ndim))


def _mask_dropped(x: Tensor, ids: Ids) -> Tensor:
    if not isinstance(ids, Tensor) and not ids.drops_rows():
        return x
    return x.masked_fill(_unsqueezed(keys_of(ids) < 0, x.ndim), 0)


def _transposed_sum(
    grad: Tensor, ids: Ids, rows: int, indices: Ids | None, weights: Tensor | None
) -> Tensor:
    """The gradient of a weighted sum, with respect to its data."""
    if indices is not None:
        return reduce_op(grad, indices, rows, "transposed", ids, weights, _NAMES)
    spread = expand_op(grad, ids)
    if weights is None:
        return spread
    # A dropped row has no gradient, even if its weight is not finite.
    return spread * _unsqueezed(_mask_dropped(weights, ids), grad.ndim)


def _save_reduction(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    data, ids, ctx.count, ctx.method, indices, weights, _ = inputs
    ctx.rows, ctx.dtype = data.shape[0], data.dtype
    trains_weights = weights is not None and weights.requires_grad
    reads_data = trains_weights or ctx.method in ("max", "min", "logsumexp")
    result = output if ctx.method in ("softmax", "shares") else None
    _save(ctx, data if reads_data else None, ids, indices, weights, result)


def _reduction_gradients(ctx: Any, grad: Tensor, is_sparse: bool = False) -> Gradients:
    data, ids, indices, weights, _ = saved = _saved(ctx)
    to_data, to_weights = None, None
    if ctx.needs_input_grad[0] and is_sparse:
        to_data = _to_used_rows(ctx, grad, saved)
    elif ctx.needs_input_grad[0]:
        to_data = _to_data(ctx, grad, saved, indices, ctx.rows)
    if weights is not None and ctx.needs_input_grad[5]:
        # `dots_op` takes two (table, ids) pairs, and only the first may drop rows.
        sides = (
            (data, indices, grad, ids) if ctx.method == "transposed" else (grad, ids, data, indices)
        )
        to_weights = dots_op(*sides, weights.ndim).sum_to_size(weights.shape).to(weights.dtype)
    return to_data, None, None, None, None, to_weights, None


def _to_data(ctx: Any, grad: Tensor, saved: list[Any], targets: Ids | None, rows: int) -> Tensor:
    """Return the data's gradient, of `rows` rows. `targets` has the row of each term."""
    (data, ids, indices, weights, result), count, method = saved, ctx.count, ctx.method
    if method == "sum":
        found = _transposed_sum(grad, ids, rows, targets, weights)
    elif method == "transposed":
        found = reduce_op(grad, targets, rows, "sum", ids, weights, _NAMES)
    elif method == "mean":
        divisors = _unsqueezed(sizes_op(count, ids).clamp(min=1), grad.ndim).to(_wide(grad))
        found = _transposed_sum(grad / divisors, ids, rows, targets, None)
    elif method in ("max", "min"):
        first = reduce_op(data.detach(), ids, count, f"arg{method}", indices, None, _NAMES)
        found = _to_first_positions(grad, first, targets, rows)
    else:
        if method == "logsumexp":
            found = reduce_op(data, ids, count, "shares", None, None, _NAMES) * expand_op(grad, ids)
        else:
            found = result * (
                grad - expand_op(reduce_op(grad, ids, count, "sum", None, result, _NAMES), ids)
            )
        # A dropped row's share is 0, which would turn an infinite gradient into NaN.
        found = _mask_dropped(found, ids)
    return found if found.dtype == ctx.dtype else found.to(ctx.dtype)


def _to_used_rows(ctx: Any, grad: Tensor, saved: list[Any]) -> Tensor:
    """A sparse tensor with each used row once, so that an optimizer has no duplicates to add."""
    _, ids, indices, *_ = saved
    is_plain = ctx.method == "mean" and not (ids.drops_rows() or grad.requires_grad)
    with joining_pytorch(grad, ids, indices):
        if is_plain:  # One kernel counts and divides, where the operators take five calls.
            arrays = to_array(grad), indices.keys, ids.keys, ctx.rows
            values, used = map(to_tensor, sparse_segment_mean_grad_compact(*arrays))
        else:
            numbers, ranks = indices.compact()
            values = _to_data(ctx, grad, saved, ranks, len(used := to_tensor(numbers)))
    if ids.drops_rows():  # The row of padding takes no step, not even one of momentum.
        is_kept = _transposed_sum(grad.new_ones(ctx.count), ids, len(used), ranks, None) > 0
        used, values = used[is_kept], values[is_kept]
    shape = (ctx.rows, *grad.shape[1:])
    return torch.sparse_coo_tensor(
        used[None].long(), values, shape, is_coalesced=True, check_invariants=False
    )


def _wide(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)


def _to_first_positions(grad: Tensor, first: Tensor, indices: Ids | None, rows: int) -> Tensor:
    """An empty segment's position is -1, and its gradient goes to a spare row."""
    if indices is not None:
        first = torch.cat([keys_of(indices).long(), first.new_full((1,), -1)])[first]
    table = grad.new_zeros((rows + 1, *grad.shape[1:]), dtype=_wide(grad))
    return table.scatter_add_(0, first.masked_fill(first < 0, rows), grad.to(table.dtype))[:rows]


def _save_expansion(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    rows, ids = inputs
    ctx.count = rows.shape[0]
    _save(ctx, ids)


def _expansion_gradients(ctx: Any, grad: Tensor) -> Gradients:
    return reduce_op(grad, *_saved(ctx), ctx.count, "sum", None, None, _NAMES), None


def _save_dots(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save(ctx, *inputs[:4])


def _dots_gradients(ctx: Any, grad: Tensor) -> Gradients:
    table, ids, data, indices = _saved(ctx)
    to_data = _transposed_sum(table, ids, data.shape[0], indices, grad).to(data.dtype)
    to_table = reduce_op(data, ids, table.shape[0], "sum", indices, grad, _NAMES).to(table.dtype)
    return to_table, None, to_data, None, None


reduce_op.register_gradient(_save_reduction, _reduction_gradients)
expand_op.register_gradient(_save_expansion, _expansion_gradients)
dots_op.register_gradient(_save_dots, _dots_gradients)
# `reduce_op` of checked ids and indices, with a sparse gradient for the table.
sparse_op = reduce_op.with_gradient(_save_reduction, partial(_reduction_gradients, is_sparse=True))
