"""A training step of a graph attention layer in PyTorch: on its own operations, and on ours."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.functional import elu, leaky_relu

SLOPE = 0.2


def step(
    attend: Callable[..., Any], x: Any, weights: Any, scorers: Any, sources: Any, targets: Any
) -> tuple[Any, ...]:
    """Return the gradients of the layer's parameters."""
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
