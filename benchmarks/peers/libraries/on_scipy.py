from functools import partial
from typing import Any

import numpy as np
import scipy
from scipy import linalg, sparse

from ...suite.harness import Array, Case
from . import Formulations, Segments, compact, transposed

VERSION = scipy.__version__


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    match case.job:
        case "relu" | "relu_grad" | "add":
            return {}
        case "matmul":
            return _products(inputs[0], inputs[1], *transposed(case)) if inputs[0].ndim == 2 else {}
        case "matrix_solve" | "slogdet":
            return _systems(*inputs)
        case "matrix_inverse":
            a = inputs[0].mT.conj() if case.options else inputs[0]
            ways: Formulations = {"inv": partial(linalg.inv, a, check_finite=False)}
            if a.ndim == 2:
                getrf, getri = linalg.get_lapack_funcs(("getrf", "getri"), (a,))
                ways["getri"] = lambda: getri(*getrf(a.T)[:2], 64 * len(a), True)[0].T
            return ways
        case "sparse_segment_mean_grad_compact":
            return {"csc": partial(compact, np.unique, _gradient, inputs)}
        case "sparse_segment_mean_grad" | "sparse_segment_sum_grad":
            return {"csc": partial(_gradient, *inputs)}
    segments = Segments.of(case, inputs)
    return {} if segments.reduction == "max" else {"sparse": partial(_reduce, segments)}


def _systems(a: Array, b: Array | None = None) -> Formulations:
    """LAPACK reads the transpose of `a` without a copy of its own, and can solve with that."""
    getrf, getrs = linalg.get_lapack_funcs(("getrf", "getrs"), (a,))

    def slogdet() -> tuple[Array, Array]:
        factors, pivots, _ = getrf(a.T)
        exchanges, diagonal = np.count_nonzero(pivots != np.arange(len(a))), factors.diagonal()
        return np.sign(diagonal).prod() * (-1) ** int(exchanges), np.log(np.abs(diagonal)).sum()

    if b is None:
        return {"getrf": slogdet} if a.ndim == 2 else {}
    if a.ndim == 2:
        return {"getrs": lambda: getrs(*getrf(a.T)[:2], b, 1)[0]}
    return {"solve": partial(linalg.solve, a, b, check_finite=False, assume_a="general")}


def _products(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Formulations:
    """BLAS is column-major, so it is given the transposes, which need no copy."""
    gemm, gemv = linalg.get_blas_funcs(("gemm", "gemv"), (a,))
    at, bt = a.T, b.T
    ways: Formulations = {"gemm": lambda: gemm(1, bt, at, 0, None, transpose_b, transpose_a).T}
    if a.shape[transpose_a] == 1:
        row = a.ravel()
        ways["gemv"] = lambda: gemv(1, bt, row, trans=transpose_b)[None]
    if b.shape[not transpose_b] == 1:
        column = b.ravel()
        ways["gemv"] = lambda: gemv(1, at, column, trans=not transpose_a)[:, None]
    return ways


def _offsets(counts: Array) -> Array:
    return np.concatenate(([0], counts.cumsum()), dtype=np.int32)


def _gradient(grad: Array, indices: Array, ids: Array, rows: int, weights: Any = None) -> Any:
    counts = np.bincount(ids)
    weights = (1 / counts).astype(grad.dtype)[ids] if weights is None else weights
    return sparse.csc_array((weights, indices, _offsets(counts)), (rows, len(grad))) @ grad


def _reduce(s: Segments) -> Any:
    size, shape = len(s.ids), (s.count, len(s.data))
    factors = np.ones(size, s.data.dtype) if s.weights is None else s.weights
    if s.indices is None:
        matrix = sparse.csc_array((factors, s.ids, np.arange(size + 1, dtype=s.ids.dtype)), shape)
    else:
        offsets = s.ids.searchsorted(np.arange(s.count + 1, dtype=s.ids.dtype)).astype(np.int32)
        matrix = sparse.csr_array((factors, s.indices, offsets), shape)
    result = matrix @ s.data
    if s.reduction == "mean":
        result /= np.maximum(np.bincount(s.ids, minlength=s.count), 1).astype(factors.dtype)[
            :, None
        ]
    return result
