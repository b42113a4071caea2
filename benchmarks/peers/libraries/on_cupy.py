"""CuPy's formulations, for `make gpu-check`. The inputs are on the device already."""

from functools import partial
from typing import Any

import cupy
import numpy as np

from ...suite.harness import Case
from . import Formulations, Segments, compact, operands

VERSION = cupy.__version__


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    x = inputs[0]
    match case.job:
        case "relu":
            return {"maximum": partial(cupy.maximum, x, 0)}
        case "relu_grad":
            return {"where": lambda: cupy.where(inputs[1] > 0, x, np.float32(0))}
        case "add":
            return {"add": partial(cupy.add, *inputs)}
        case "matmul":
            return {"matmul": partial(cupy.matmul, *operands(case, inputs))}
        case "matrix_solve":
            return {"solve": partial(cupy.linalg.solve, *inputs)}
        case "slogdet":
            return {"slogdet": partial(cupy.linalg.slogdet, x)}
        case "matrix_inverse":
            return {"inv": partial(cupy.linalg.inv, x.swapaxes(-1, -2) if case.options else x)}
        case "sparse_segment_mean_grad_compact":
            return {"add.at": partial(compact, cupy.unique, _gradient, inputs)}
        case "sparse_segment_mean_grad" | "sparse_segment_sum_grad":
            return {"add.at": partial(_gradient, *inputs)}
    # Sums of add.reduceat are differences of a cumulative sum, and too inexact to count.
    return {"at": partial(_reduce, Segments.of(case, inputs))}


def _counts(ids: Any, size: int) -> Any:
    counts = cupy.zeros(size, "float32")
    cupy.add.at(counts, ids, 1)  # bincount would wait for the device.
    return cupy.maximum(counts, 1)[:, np.newaxis]


def _gradient(grad: Any, indices: Any, ids: Any, rows: int, weights: Any = None) -> Any:
    result = cupy.zeros((rows, grad.shape[1]), grad.dtype)
    terms = (
        (grad / _counts(ids, len(grad)))[ids] if weights is None else grad[ids] * weights[:, None]
    )
    cupy.add.at(result, indices, terms)
    return result


def _reduce(s: Segments) -> Any:
    is_max = s.reduction == "max"
    start = np.finfo(s.data.dtype).min if is_max else 0
    result = cupy.full((s.count, s.data.shape[1]), start, s.data.dtype)
    rows = s.data if s.indices is None else s.data[s.indices]
    rows = rows if s.weights is None else rows * s.weights[:, None]
    (cupy.maximum if is_max else cupy.add).at(result, s.ids, rows)
    if s.reduction == "mean":
        result /= _counts(s.ids, s.count)
    return result
