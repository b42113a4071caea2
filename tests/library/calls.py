"""One valid call of every public operation, for the rules that hold for all of them."""

import numpy as np

import kernelops as ko

from .support import random

# Whatever else the package exports is an operation, so a new one cannot miss these rules.
OTHERS = ["IllConditionedWarning", "__version__", "get_config", "show_config", "release_memory"]
OTHERS += ["get_num_threads", "num_threads", "set_num_threads", "PackedMatrix", "pack_matrix"]
OTHERS += ["Segments", "slogdet"]
COMPACT = [name for name in ko.__all__ if name.endswith("_compact")]
OPERATIONS = [name for name in ko.__all__ if name not in OTHERS + COMPACT]


def arguments(name, dtype="float32", rows=12, width=12):
    """Positional arguments whose result has the shape of the first: (rows, width)."""
    rng = np.random.default_rng(1)
    data = random(rng, (rows, width), dtype)
    ids, indices = rng.integers(0, rows, (2, rows))
    if name == "relu":
        return [data]
    if name in ("add", "relu_grad"):
        return [data, random(rng, (rows, width), dtype)]
    if name == "matmul":
        return [data, random(rng, (width, width), dtype)]
    if name.startswith("matrix_"):
        batch = (rows // width,) if rows != width else ()
        square = random(rng, (*batch, width, width), dtype)
        sides = [random(rng, square.shape, dtype)] * (name == "matrix_solve")
        return [square + np.eye(width, dtype=dtype)[::-1] * width, *sides]
    if name.startswith("unsorted"):
        return [data, ids, rows]
    if name.startswith("sparse"):
        return [data, indices, np.sort(ids), rows]
    return [data, np.sort(ids), rows]
