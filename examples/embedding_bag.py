"""Trains a text classifier: the mean of a document's embeddings, a hidden layer, and a softmax."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from side_by_side import Array, compare, is_small

import kernelops as ko

CLASSES, WIDTH, HIDDEN, RATE = 10, 64, 128, 1.0


class Batch(NamedTuple):
    words: Array
    documents: Array  # of each word, sorted
    labels: Array


def with_kernelops(table: Array, w1: Array, w2: Array, batch: Batch) -> float:
    bags = ko.sparse_segment_mean(table, batch.words, batch.documents)
    hidden = ko.relu(ko.matmul(bags, w1))
    loss, d_logits = cross_entropy(ko.matmul(hidden, w2), batch.labels)

    d_hidden = ko.relu_grad(ko.matmul(d_logits, w2, transpose_b=True), hidden)
    d_bags = ko.matmul(d_hidden, w1, transpose_b=True)
    w2 -= RATE * ko.matmul(hidden, d_logits, transpose_a=True)
    w1 -= RATE * ko.matmul(bags, d_hidden, transpose_a=True)
    ko.sparse_segment_mean_grad(
        d_bags, batch.words, batch.documents, len(table), out=table, accumulate=True, scale=-RATE
    )
    return loss


def with_numpy(table: Array, w1: Array, w2: Array, batch: Batch) -> float:
    lengths = np.bincount(batch.documents)
    shares = (1 / lengths).astype("f")[:, None]
    bags = np.add.reduceat(table[batch.words], lengths.cumsum() - lengths) * shares
    hidden = np.maximum(bags @ w1, 0)
    loss, d_logits = cross_entropy(hidden @ w2, batch.labels)

    d_hidden = (d_logits @ w2.T) * (hidden > 0)
    d_bags = d_hidden @ w1.T
    w2 -= RATE * (hidden.T @ d_logits)
    w1 -= RATE * (bags.T @ d_hidden)
    # On one axis, add.at is twice as fast as sorting, and three times as fast as on rows.
    places = batch.words[:, None] * WIDTH + np.arange(WIDTH)
    np.add.at(table.ravel(), places.ravel(), (-RATE * shares * d_bags)[batch.documents].ravel())
    return loss


def cross_entropy(logits: Array, labels: Array) -> tuple[float, Array]:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    right = np.arange(len(labels)), labels
    loss = -np.log(chances[right]).mean()
    chances[right] -= 1
    return float(loss), chances / len(labels)


def make_batch(rng: np.random.Generator, size: int, vocabulary: int) -> Batch:
    """Words follow Zipf's law, in an order that depends on the document's class."""
    labels = rng.integers(0, CLASSES, size)
    documents = np.repeat(np.arange(size), rng.integers(20, 180, size))
    words = (rng.zipf(1.2, len(documents)) + labels[documents]) % vocabulary
    return Batch(words, documents, labels)


def main() -> None:
    vocabulary, size, steps = (500, 32, 10) if is_small(__doc__) else (100_000, 512, 50)
    rng = np.random.default_rng(0)
    batches = [make_batch(rng, size, vocabulary) for _ in range(steps)]
    shapes = (vocabulary, WIDTH), (WIDTH, HIDDEN), (HIDDEN, CLASSES)
    start = [0.2 * rng.standard_normal(shape, "f") for shape in shapes]

    def train(step: Callable[[Array, Array, Array, Batch], float]) -> Array:
        table, w1, w2 = (x.copy() for x in start)
        return np.array([step(table, w1, w2, batch) for batch in batches])

    losses = train(with_kernelops)
    print(f"In {steps} steps, the loss falls from {losses[0]:.2f} to {losses[-1]:.2f}.")
    compare(lambda: train(with_kernelops), lambda: train(with_numpy), tolerance=1e-3)


if __name__ == "__main__":
    main()
