"""Training a table of embeddings, and serving one in half precision. A shape reads "indices x
columns > bags", and the table has 100,000 rows."""

import importlib
from typing import Any

import numpy as np

from .embedding_bags import TABLE_ROWS, skewed_bags
from .harness import (
    DEVICES,
    Array,
    Case,
    KernelBenchmark,
    Work,
    checks,
    dimensions,
    kernelops,
    uniform,
)

RATE = 0.5


def half_bag_case(shape: str, dtype: str) -> Case:
    size, columns, count = dimensions(shape)

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        if dtype == "bfloat16":
            importlib.import_module("ml_dtypes")  # This registers the name "bfloat16".
        indices, ids = skewed_bags(rng, size, count)
        offsets = ids.searchsorted(np.arange(count + 1)).astype(np.int32)
        return _aligned(uniform(rng, (TABLE_ROWS, columns)).astype(dtype)), indices, offsets

    def check(result: Array, table: Array, indices: Array, offsets: Array) -> None:
        sums = np.add.reduceat(table[indices].astype(np.float32), offsets[:-1], dtype=np.float64)
        eps = 2.0**-10 if table.dtype == np.float16 else 2.0**-7
        checks.close(
            result, sums, table.dtype, eps * np.abs(sums) + 1e-6 * np.diff(offsets)[:, None]
        )

    def bags(table: Array, indices: Array, offsets: Array) -> Any:
        return kernelops.Segments.from_offsets(offsets).sum(table, indices)

    read = 2 * columns * min(size, TABLE_ROWS) // 2 + 4 * size
    work = Work(2 * size * columns, "B", size * columns, read, 2 * count * columns)
    return Case(bags, inputs, check, work, job="half_bags", peers=("torch",))


def _aligned(table: Array) -> Array:
    """Copy to a cache-line boundary, as in PyTorch. NumPy's rows would span one line more."""
    memory = np.empty(table.nbytes + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][: table.nbytes].view(table.dtype)
    aligned[...] = table.reshape(-1)
    return aligned.reshape(table.shape)


class Step(KernelBenchmark):
    """The mean of each bag, and then the update of the used rows, in place."""

    params = (["50000x64>512"], DEVICES)

    def case(self, shape: str, device: str) -> Case:
        size, columns, count = dimensions(shape)

        def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
            table, grad = uniform(rng, (TABLE_ROWS, columns)), uniform(rng, (count, columns))
            return table, *skewed_bags(rng, size, count), grad

        def check(result: Any, table: Array, indices: Array, ids: Array, grad: Array) -> None:
            shares = 1 / np.bincount(ids)[ids]
            checks.weighted_sums(result[0], table, indices, ids, shares, count)
            # The new table is a weighted sum too: of the old one's rows, and of the gradient's.
            each = np.arange(TABLE_ROWS)
            rows, keys = np.append(each, TABLE_ROWS + ids), np.append(each, indices)
            weights = np.append(np.ones(TABLE_ROWS), -RATE * shares)
            checks.weighted_sums(
                result[1], np.vstack([table, grad]), rows, keys, weights, TABLE_ROWS
            )

        def step(table: Array, indices: Array, ids: Array, grad: Array) -> tuple[Array, Array]:
            means = kernelops.sparse_segment_mean(table, indices, ids, count)
            return means, kernelops.sparse_segment_mean_grad(
                grad, indices, ids, TABLE_ROWS, out=table, accumulate=True, scale=-RATE
            )

        def prepare(table: Array, *rest: Array) -> tuple[Array, ...]:
            return table.copy(), *rest

        used = 4 * columns * min(size // 4, TABLE_ROWS // 2)
        work = Work(8 * size * columns, "B", 4 * size * columns, used + 8 * size, used)
        return Case(
            step, inputs, check, work, prepare=prepare, job="embedding_step", peers=("torch",)
        )


class HalfBags(KernelBenchmark):
    """Sums of float16 rows, from the bags' offsets on."""

    params = (["100000x64>4000"], DEVICES)

    def case(self, shape: str, device: str) -> Case:
        return half_bag_case(shape, "float16")
