"""Steps of training in PyTorch, with the code that kernelops and its peers share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn.functional import elu, leaky_relu

from ...suite.embedding_tables import RATE

SLOPE = 0.2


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


def attention_step(
    attend: Callable[..., Any], x: Any, weights: Any, scorers: Any, sources: Any, targets: Any
) -> tuple[Any, ...]:
    """Return the gradients of a graph attention layer's parameters."""
    parameters = weights, scorers = [y.detach().requires_grad_() for y in (weights, scorers)]
    with torch.enable_grad():
        state = (x @ weights).view(len(x), *scorers.shape[1:])
        # It is cheaper to fold the scorers into the weights than to apply them to each node.
        by_head = weights.view(-1, *scorers.shape[1:])
        sent, received = (x @ (by_head * y).sum(-1) for y in scorers)
        loss = elu(attend(state, sent, received, sources, targets)).square().mean()
        return tuple(torch.autograd.grad(loss, parameters))


def attend_with_torch(state: Any, sent: Any, received: Any, sources: Any, targets: Any) -> Any:
    scores = leaky_relu(sent.index_select(0, sources) + received.index_select(0, targets), SLOPE)
    positions = targets[:, None].expand_as(scores)
    highest = torch.zeros_like(sent).scatter_reduce_(
        0, positions, scores.detach(), "amax", include_self=False
    )
    powers = (scores - highest.index_select(0, targets)).exp()
    totals = torch.zeros_like(sent).index_add_(0, targets, powers)
    shares = powers / totals.index_select(0, targets)
    messages = state.index_select(0, sources) * shares[..., None]
    return torch.zeros_like(state).index_add_(0, targets, messages)


def attend_with_kernelops(state: Any, sent: Any, received: Any, sources: Any, targets: Any) -> Any:
    from kernelops.torch import segment_expand, segment_softmax, segment_sum

    scores = leaky_relu(segment_expand(sent, sources) + segment_expand(received, targets), SLOPE)
    shares = segment_softmax(scores, targets, len(state))
    return segment_sum(state, targets, len(state), sources, shares)
