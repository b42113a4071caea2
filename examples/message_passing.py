"""Layers of a graph network: each node takes the sum, mean and maximum of its messages."""

import numpy as np
from side_by_side import Array, compare, is_small

import kernelops as ko

LAYERS, WIDTH = 3, 32


def with_kernelops(state: Array, sources: Array, targets: Array, weights: Array) -> Array:
    inboxes = ko.Segments(targets, len(state))
    for w_sum, w_mean, w_max in weights:
        # With `indices`, the messages state[sources] are never made.
        mixed = ko.matmul(inboxes.sum(state, sources), w_sum)
        mixed += ko.matmul(inboxes.mean(state, sources, fill_value=0), w_mean)
        mixed += ko.matmul(inboxes.max(state, sources, fill_value=0), w_max)
        state = ko.relu(mixed)
    return state


def with_numpy(state: Array, sources: Array, targets: Array, weights: Array) -> Array:
    """Sorts the edges once, since reduceat is much faster than ufunc.at on rows."""
    degrees = np.bincount(targets, minlength=len(state))
    reached = np.flatnonzero(degrees)
    starts, sizes = (degrees.cumsum() - degrees)[reached], degrees[reached, None].astype("f")
    sources, messages = sources[targets.argsort()], np.empty((len(sources), WIDTH), "f")
    for w_sum, w_mean, w_max in weights:
        state.take(sources, axis=0, out=messages, mode="clip")
        sums, highest = np.add.reduceat(messages, starts), np.maximum.reduceat(messages, starts)
        state = np.zeros_like(state)
        state[reached] = np.maximum(sums @ w_sum + (sums / sizes) @ w_mean + highest @ w_max, 0)
    return state


def main() -> None:
    nodes, edges = (300, 3000) if is_small(__doc__) else (50_000, 1_000_000)
    rng = np.random.default_rng(0)
    # A power law: a tenth of the nodes have almost half of the edges.
    sources, targets = rng.permutation(nodes)[(rng.random((2, edges)) ** 3 * nodes).astype(int)]
    state = rng.standard_normal((nodes, WIDTH), "f")
    weights = rng.standard_normal((LAYERS, 3, WIDTH, WIDTH), "f") / WIDTH
    weights[:, 0] /= np.bincount(targets).max()
    job = state, sources, targets, weights
    print(f"{LAYERS} layers on {nodes:,} nodes and {edges:,} edges.")
    compare(lambda: with_kernelops(*job), lambda: with_numpy(*job), tolerance=1e-4)


if __name__ == "__main__":
    main()
