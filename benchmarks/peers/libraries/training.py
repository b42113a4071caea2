"""Steps of training in PyTorch, with the code that kernelops and its peers share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ...suite.embedding_tables import RATE


def bag_step(module: Any, optimizer: str, table: Any, indices: Any, offsets: Any, grad: Any) -> Any:
    """A call that gives the bags' means, and then updates the table through its sparse gradient."""
    bag = module.from_pretrained(table, freeze=False, mode="mean", sparse=True)
    update = getattr(torch.optim, optimizer)(bag.parameters(), lr=RATE)

    def step() -> Any:
        update.zero_grad()
        with torch.enable_grad():
            means = bag(indices, offsets)
            means.backward(grad)
        update.step()
        return means.detach(), table

    return partial(step)


def both_ways(aggregate: Callable[[Any], Any], state: Any, grad: Any) -> tuple[Any, Any]:
    """The sums of each node's messages, and the gradient of the nodes' state."""
    with torch.enable_grad():
        sums = aggregate(state.requires_grad_())
        return sums.detach(), torch.autograd.grad(sums, state, grad)[0]


def by_csr(sources: Any, targets: Any, weights: Any, state: Any) -> Callable[[Any], Any]:
    """A sparse product. Its matrix and that matrix's transpose are made beforehand."""

    def csr(rows: Any, columns: Any) -> Any:
        positions = torch.stack([rows, columns])
        wide = torch.sparse_coo_tensor(
            positions, weights, (len(state), len(state)), check_invariants=True
        )
        return wide.to_sparse_csr()

    matrix, transposed = csr(targets, sources), csr(sources, targets)
    methods = {
        "forward": staticmethod(lambda _, state: matrix @ state),
        "backward": staticmethod(lambda _, grad: transposed @ grad),
    }
    product: Any = type("Product", (torch.autograd.Function,), methods)
    return partial(product.apply)


def by_index_add(sources: Any, targets: Any, weights: Any, state: Any) -> Any:
    messages = state.index_select(0, sources) * weights[:, None]
    return torch.zeros_like(state).index_add_(0, targets, messages)
