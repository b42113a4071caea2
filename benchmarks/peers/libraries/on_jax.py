from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...suite.harness import Case
from . import Formulations, Segments, transposed

VERSION = jax.__version__
jax.config.update("jax_enable_x64", True)


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    if case.job.endswith("_compact"):
        return {}  # A compiled function's shapes cannot depend on its data.
    arrays = [jnp.array(x) for x in inputs if isinstance(x, np.ndarray)]
    compiled = jax.jit(_function(case, inputs))
    if case.job == "slogdet":
        return {"jit": lambda: jax.block_until_ready(compiled(*arrays))}
    return {"jit": lambda: compiled(*arrays).block_until_ready()}


def _function(case: Case, inputs: tuple[Any, ...]) -> Callable[..., Any]:
    match case.job:
        case "relu":
            return lambda x: jnp.maximum(x, 0)
        case "relu_grad":
            return lambda grad, x: jnp.where(x > 0, grad, 0)
        case "add":
            return lambda a, b: a + b
        case "matmul":
            transpose_a, transpose_b = transposed(case)
            return lambda a, b: (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)
        case "matrix_solve":
            return lambda a, b: jnp.linalg.solve(a, b)
        case "slogdet":
            return lambda a: tuple(jnp.linalg.slogdet(a))
        case "matrix_inverse":
            return lambda a: jnp.linalg.inv(a.mT.conj() if case.options else a)
        case "sparse_segment_mean_grad":
            return lambda grad, indices, ids: jax.ops.segment_sum(
                (grad / _sizes(ids, len(grad), True))[ids], indices, inputs[3]
            )
        case "sparse_segment_sum_grad":
            return lambda grad, indices, ids, weights: jax.ops.segment_sum(
                grad[ids] * weights[:, None], indices, inputs[3]
            )
    s = Segments.of(case, inputs)

    def reduce(data: Any, *rest: Any) -> Any:
        rows, ids = (data, rest[0]) if s.indices is None else (data[rest[0]], rest[1])
        rows = rows if s.weights is None else rows * rest[2][:, None]
        if s.reduction == "max":
            highest = jax.ops.segment_max(rows, ids, s.count, s.is_sorted)
            return jnp.maximum(highest, jnp.finfo(data.dtype).min)
        sums = jax.ops.segment_sum(rows, ids, s.count, s.is_sorted)
        return sums / _sizes(ids, s.count, s.is_sorted) if s.reduction == "mean" else sums

    return reduce


def _sizes(ids: Any, count: int, is_sorted: bool) -> Any:
    sizes = jax.ops.segment_sum(jnp.ones(len(ids), "float32"), ids, count, is_sorted)
    return jnp.maximum(sizes, 1)[:, None]
