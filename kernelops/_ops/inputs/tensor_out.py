"""A tensor of PyTorch's as `out`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._types import Array
from .arrays import convert


@contextmanager
def written(tensor: Any) -> Iterator[Array]:
    """Yield a view of `tensor`, and then tell autograd that the tensor has changed."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise TypeError(
            "out requires gradients, which kernelops does not record; "
            "to update it in place, make the call under torch.no_grad()"
        )
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError("out is a conjugated or negated view, which its memory does not show")
    view = convert(tensor.detach(), "out")[0]
    if (
        any(size > 1 and step == 0 for size, step in zip(view.shape, view.strides, strict=True))
        and view.size
    ):
        raise ValueError("out is expanded, so several of its elements share their memory")
    try:
        yield view
    finally:
        torch.autograd.graph.increment_version(tensor)
