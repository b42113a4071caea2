from functools import partial
from typing import Any

import numpy as np

from ...plugin.conditions import conditions
from ...suite.harness import Array, Case
from . import Formulations, Segments, compact, operands

VERSION = f"{np.__version__} (BLAS kernel {conditions()['BENCH_BLAS']})"


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    x = inputs[0]
    match case.job:
        case "relu":
            return {"maximum": partial(np.maximum, x, np.float32(0))}
        case "relu_grad":
            return {"mask": lambda: x * (inputs[1] > 0)}
        case "add":
            return {"add": partial(np.add, *inputs)}
        case "matmul":
            a, b = operands(case, inputs)
            ways: Formulations = {"matmul": partial(np.matmul, a, b)}
            if a.ndim == 2:
                ways["dot"] = partial(a.dot, b)
            if a.shape[-1] == 1:
                ways["multiply"] = partial(np.multiply, a, b)
            return ways
        case "matrix_solve":
            return {"solve": partial(np.linalg.solve, *inputs)}
        case "slogdet":
            return {"slogdet": partial(np.linalg.slogdet, x)}
        case "matrix_inverse":
            return {"inv": partial(np.linalg.inv, x.mT.conj() if case.options else x)}
        case "sparse_segment_mean_grad_compact":
            return {"add.at": partial(compact, np.unique, _gradient, inputs)}
        case "sparse_segment_mean_grad" | "sparse_segment_sum_grad":
            return {"add.at": partial(_gradient, *inputs)}
    return _reductions(Segments.of(case, inputs))


def _gradient(grad: Array, indices: Array, ids: Array, rows: int, weights: Any = None) -> Array:
    result = np.zeros((rows, grad.shape[1]), grad.dtype)
    if weights is None:
        np.add.at(result, indices, (grad / np.bincount(ids).astype(grad.dtype)[:, None])[ids])
    else:
        np.add.at(result, indices, grad[ids] * weights[:, None])
    return result


def _reductions(s: Segments) -> Formulations:
    combine = np.maximum if s.reduction == "max" else np.add
    start = np.finfo(s.data.dtype).min if s.reduction == "max" else 0

    def rows() -> Array:
        taken = s.data if s.indices is None else s.data.take(s.indices, axis=0)
        return taken if s.weights is None else taken * s.weights[:, None]

    def finish(result: Array) -> Array:
        if s.reduction == "mean":
            result /= np.maximum(np.bincount(s.ids, minlength=s.count), 1)[:, None]
        return result

    def reduceat() -> Array:
        starts = np.flatnonzero(np.concatenate(([True], s.ids[1:] != s.ids[:-1])))
        return finish(combine.reduceat(rows(), starts))

    def at() -> Array:
        result = np.full((s.count, s.data.shape[1]), start, s.data.dtype)
        for totals, column in zip(result.T, rows().T, strict=True):
            combine.at(totals, s.ids, column)
        return finish(result)

    def bincount() -> Array:
        totals = [np.bincount(s.ids, column, s.count) for column in rows().T]
        return finish(np.stack(totals, axis=1, dtype=s.data.dtype))

    ways: Formulations = {"at": at}
    if s.is_sorted:
        ways["reduceat"] = reduceat
    if s.reduction != "max":
        ways["bincount"] = bincount
    return ways
