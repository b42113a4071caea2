"""The operators of the namespace `kernelops`: what each computes, and the shape of its result."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._ops.segment.composed import row_dots
from .._ops.segment.entry import reduce
from .._ops.segment.rules import RULES, OutcomeTable, Request
from .._ops.slow_path import slow_path
from .._types import POSITIONS, Terms
from ._arrays import Ids, joining_pytorch, to_array, to_tensor
from ._ids import checked, of_offsets

_OUTCOMES = {x: OutcomeTable(x, y.of_tensors) for x, y in RULES.items() if y.of_tensors is not None}
# The gradient of a sum, in which ids and indices change roles. So a negative index drops a row.
_OUTCOMES["transposed"] = _OUTCOMES["sum"]
# The gradient of logsumexp: a softmax in which -inf gets 0, even if its segment has nothing else.
_OUTCOMES["shares"] = _OUTCOMES["softmax"]
# Each operator waits for the check of its ids, which a CUDA graph cannot do. With this tag,
# `torch.compile(mode="reduce-overhead")` leaves it out of its graphs.
_TAGS = (torch.Tag.cudagraph_unsafe,)


class Operator:
    """One computation in two forms, which share a gradient. Its second argument holds the ids.

    If those are a tensor, it is an operator of `torch.library`, which a graph can hold. If they are
    checked already, it is an autograd function, whose call costs a fifth as much.
    """

    def __init__(self, name: str, schema: str, compute: Callable[..., Tensor]) -> None:
        self.traced = torch.library.custom_op(
            f"kernelops::{name}", compute, mutates_args=(), schema=schema, tags=_TAGS
        )
        self._compute = self._recorded = slow_path(compute)

    def __call__(self, *arguments: Any) -> Tensor:
        if isinstance(arguments[1], Tensor):
            return self.traced(*arguments)
        return (self._recorded if torch.is_grad_enabled() else self._compute)(*arguments)

    def register_gradient(self, save: Callable[..., None], backward: Callable[..., Any]) -> None:
        self._recorded = self.with_gradient(save, backward)
        self.traced.register_autograd(backward, setup_context=save)

    def with_gradient(self, save: Callable[..., None], backward: Callable[..., Any]) -> Any:
        """Return the form for checked ids, with this gradient."""

        def forward(ctx: Any, *inputs: Any) -> Tensor:
            save(ctx, inputs, output := self._compute(*inputs))
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type("Segments", (torch.autograd.Function,), methods)
        return function.apply


def _reduce_tensors(
    data: Tensor,
    ids: Ids,
    count: int,
    method: str,
    indices: Ids | None,
    weights: Tensor | None,
    names: str,
) -> Tensor:
    """`names` is such as "indices data": what an error message calls those two arguments."""
    own: Any = checked(ids, count, "ids", "num_segments")
    outcomes, drops, rows, edges = _OUTCOMES[method], method == "transposed", None, None
    with joining_pytorch(data, own, indices):
        array, factors = to_array(data), None if weights is None else to_array(weights)
        while factors is not None and factors.ndim > 1 and factors.shape[-1] == 1:
            factors = factors[..., 0]
        if isinstance(indices, Tensor):
            name, _, table = names.partition(" ")
            indices = checked(indices, len(array), name, f"the number of rows of {table}", drops)
        if indices is not None:
            if drops and not len(array):  # There is no row to stand in for the dropped ones.
                return _fake_reduce(data, ids, count, method, indices, weights, names).zero_()
            if own.is_kept and indices.is_kept and own.xp is np and method not in POSITIONS:
                edges = own.edges_from(indices)
            rows = indices.keys
            if edges:
                ordered, rows = edges
                found = ordered.fast_path(outcomes, array, rows, factors, False, 0)
                if found is not None:
                    return to_tensor(found)
                # Only the fast path looks weights up by position, so reorder them here.
                own = own.borrow(ordered.keys, count, True)
                factors = None if factors is None else factors.take(ordered.positions, 0)
            elif drops and indices.drops_rows():
                own = own.borrow(own.xp.where(rows < 0, own.keys.dtype.type(-1), own.keys), count)
                rows = own.xp.maximum(rows, 0)
        if (found := own.fast_path(outcomes, array, rows, factors, False, 0)) is None:
            request = Request(outcomes.reduction, Terms(array, rows, factors), 0, outcomes.empty)
            found = reduce(own, request)
        result = to_tensor(found)
    return result.masked_fill_(data.isneginf(), 0) if method == "shares" else result


def _fake_reduce(
    data: Tensor, ids: Any, count: int, method: str, _: Any, weights: Any, *rest: Any
) -> Tensor:
    rows = ids.shape[0] if _OUTCOMES[method].reduction == "softmax" else count
    dtype = data.dtype if weights is None else torch.promote_types(data.dtype, weights.dtype)
    return data.new_empty(
        (rows, *data.shape[1:]), dtype=torch.int64 if method in POSITIONS else dtype
    )


def _expand_tensor(rows: Tensor, ids: Ids) -> Tensor:
    own = checked(ids, rows.shape[0], "ids", "the length of rows")
    with joining_pytorch(rows, own):
        return to_tensor(own.expand(to_array(rows), 0))


def _dots_of_tensors(
    table: Tensor, ids: Ids, data: Tensor, indices: Ids | None, axes: int
) -> Tensor:
    """``table[ids] * data[indices]``, summed over all but the first `axes` axes."""
    own, rows = checked(ids, table.shape[0], "ids", "num_segments"), None
    working = torch.promote_types(torch.promote_types(data.dtype, table.dtype), torch.float32)
    with joining_pytorch(data, own, indices):
        if indices is not None:
            rows = checked(indices, data.shape[0], "indices", "the number of rows", False).keys
            # The kernel reads no other table, so only the rows that are used are converted.
            if own.count < data.shape[0] and not (data.dtype == working and data.is_contiguous()):
                data, rows = data.index_select(0, to_tensor(rows)), None
        first, second = (to_array(x.to(working)) for x in (data, table))
        shape = (own.count, *data.shape[1:axes])
        return to_tensor(row_dots(own, first, rows, second, shape)).to(table.dtype)


def _sizes_of_tensors(count: int, ids: Ids) -> Tensor:
    own = checked(ids, count, "ids", "num_segments")
    return to_tensor(own.sizes()).clone()


reduce_op = Operator(
    "segment_reduce",
    "(Tensor data, Tensor ids, SymInt count, str method, Tensor? indices, Tensor? weights, "
    "str names) -> Tensor",
    _reduce_tensors,
)
reduce_op.traced.register_fake(_fake_reduce)
expand_op = Operator("segment_expand", "(Tensor rows, Tensor ids) -> Tensor", _expand_tensor)
expand_op.traced.register_fake(lambda rows, ids: rows.new_empty((ids.shape[0], *rows.shape[1:])))
dots_op = Operator(
    "segment_dots",
    "(Tensor table, Tensor ids, Tensor data, Tensor? indices, int axes) -> Tensor",
    _dots_of_tensors,
)
dots_op.traced.register_fake(
    lambda table, ids, data, indices, axes: table.new_empty((ids.shape[0], *data.shape[1:axes]))
)
sizes_op = Operator("segment_sizes", "(SymInt count, Tensor ids) -> Tensor", _sizes_of_tensors)
sizes_op.traced.register_fake(lambda count, ids: ids.new_empty(count, dtype=torch.int64))


@torch.library.custom_op("kernelops::bag_ids", mutates_args=(), tags=_TAGS)
def bag_ids(offsets: Tensor, size: int, has_end: bool) -> Tensor:
    return to_tensor(of_offsets(offsets, size, has_end).keys).to(torch.int32, copy=True)


@bag_ids.register_fake
def _(offsets: Tensor, size: int, has_end: bool) -> Tensor:
    return offsets.new_empty(size, dtype=torch.int32)
