"""Trains a graph attention network in PyTorch: with kernelops.torch, and with PyTorch alone."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from side_by_side import Array, compare, is_small
from torch import Tensor
from torch.nn.functional import cross_entropy, elu, leaky_relu

import kernelops.torch as kt

CLASSES, HEADS, FEATURES, STEPS = 8, 4, 16, 5
WIDTH = HEADS * FEATURES


def with_kernelops(
    state: Tensor, scores: Sequence[Tensor], sources: Tensor, targets: Tensor
) -> Tensor:
    edges = kt.segment_expand(scores[0], sources) + kt.segment_expand(scores[1], targets)
    shares = kt.segment_softmax(leaky_relu(edges), targets, len(state))
    return kt.segment_sum(state, targets, len(state), indices=sources, weights=shares)


def with_torch(state: Tensor, scores: Sequence[Tensor], sources: Tensor, targets: Tensor) -> Tensor:
    edges = leaky_relu(scores[0].index_select(0, sources) + scores[1].index_select(0, targets))
    highest = torch.full_like(scores[0], -torch.inf)
    highest.scatter_reduce_(0, targets[:, None].expand_as(edges), edges.detach(), "amax")
    powers = torch.exp(edges - highest.index_select(0, targets))
    totals = torch.zeros_like(highest).index_add_(0, targets, powers)
    shares = (powers / totals.index_select(0, targets))[..., None]
    return torch.zeros_like(state).index_add_(0, targets, state.index_select(0, sources) * shares)


def main() -> None:
    nodes, edges = (300, 3000) if is_small(__doc__) else (20_000, 500_000)
    torch.manual_seed(0)
    # A node's class shows faintly in its features, and its neighbours are of the same class.
    labels, targets = torch.arange(nodes) % CLASSES, torch.randint(nodes, (edges,))
    sources = (torch.rand(edges) ** 3 * (nodes // CLASSES)).long() * CLASSES + labels[targets]
    x = torch.randn(nodes, WIDTH) + 0.3 * torch.randn(CLASSES, WIDTH)[labels]
    start = [torch.randn(WIDTH, size) / 8 for size in (WIDTH, 2 * HEADS, CLASSES)]

    def train(attend: Callable[..., Tensor]) -> Array:
        values, scorer, readout = parameters = [y.clone().requires_grad_() for y in start]
        optimizer, losses = torch.optim.SGD(parameters, lr=2), []
        for _ in range(STEPS):
            optimizer.zero_grad()
            state, scores = (x @ values).view(nodes, HEADS, FEATURES), (x @ scorer).chunk(2, dim=1)
            hidden = elu(attend(state, scores, sources, targets))
            loss = cross_entropy(hidden.flatten(1) @ readout, labels)
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return np.array(losses)

    losses = train(with_kernelops)
    print(f"In {STEPS} steps, the loss falls from {losses[0]:.2f} to {losses[-1]:.2f}.")
    compare(lambda: train(with_kernelops), lambda: train(with_torch), 1e-4, other="PyTorch")


if __name__ == "__main__":
    main()
