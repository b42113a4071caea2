"""Runs the linear layers of a small transformer on 1, 8 and 32 tokens, with packed weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from side_by_side import Array, compare, is_small

import kernelops as ko


def forward(matmul: Callable[[Array, Any], Array], weights: list[Any], x: Array) -> Array:
    """Attention itself is left out: each token attends to its own value."""
    *blocks, vocabulary = weights
    width = x.shape[-1]
    for first in range(0, len(blocks), 4):
        query_key_value, projection, up, down = blocks[first : first + 4]
        x = x + matmul(matmul(x, query_key_value)[:, 2 * width :], projection)
        x = x + matmul(np.maximum(matmul(x, up), 0), down)
    return matmul(x, vocabulary)


def main() -> None:
    layers, width, words = (2, 64, 500) if is_small(__doc__) else (6, 512, 32_000)
    rng = np.random.default_rng(0)
    block = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    # As in a checkpoint that ships in float16. NumPy is fastest on a float32 copy.
    weights = [
        (rng.standard_normal((k, n), "float32") / k**0.5).astype("float16").astype("float32")
        for k, n in [*block * layers, (width, words)]
    ]
    for dtype in ("float32", "float16", "int8"):
        packed = [ko.pack_matrix(w, dtype=dtype) for w in weights]
        # NumPy gets the same numbers, so that the comparison shows the error of the products alone.
        plain = [w.unpack().astype("float32") for w in packed]
        for tokens in (1, 8, 32):
            x = rng.standard_normal((tokens, width), "float32")
            size = sum(w.nbytes for w in packed) / 2**20
            print(f"\nBatch of {tokens}, on {size:.0f} MiB of {dtype} weights:")
            ours = partial(forward, ko.matmul, packed, x)
            compare(
                ours,
                partial(forward, np.matmul, plain, x),
                tolerance=5e-4 if dtype == "int8" else 1e-4,
            )


if __name__ == "__main__":
    main()
