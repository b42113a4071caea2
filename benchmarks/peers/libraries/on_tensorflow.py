from functools import partial
from typing import Any

import tensorflow as tf

from ...suite.harness import Case
from . import Formulations, Segments, has_weights, transposed

VERSION = tf.__version__
ops = tf.raw_ops


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    x, *rest = (tf.constant(y) for y in inputs)
    match case.job:
        case "relu":
            return {"Relu": partial(ops.Relu, features=x)}
        case "relu_grad":
            return {"ReluGrad": partial(ops.ReluGrad, gradients=x, features=rest[0])}
        case "add":
            return {"AddV2": partial(ops.AddV2, x=x, y=rest[0])}
        case "matmul" if x.ndim == 2:
            return {"MatMul": partial(ops.MatMul, a=x, b=rest[0], **case.options)}
        case "matmul":
            # The batched product has only adjoints, so it is given the conjugates.
            adj_x, adj_y = transposed(case)
            a, b = tf.math.conj(x) if adj_x else x, tf.math.conj(rest[0]) if adj_y else rest[0]
            return {"BatchMatMulV2": partial(ops.BatchMatMulV2, x=a, y=b, adj_x=adj_x, adj_y=adj_y)}
        case "matrix_solve":
            return {"MatrixSolve": partial(ops.MatrixSolve, matrix=x, rhs=rest[0])}
        case "slogdet":
            return {"LogMatrixDeterminant": partial(ops.LogMatrixDeterminant, input=x)}
        case "matrix_inverse":
            return {"MatrixInverse": partial(ops.MatrixInverse, input=x, **case.options)}
        case "sparse_segment_mean_grad":
            named = dict(zip(("indices", "segment_ids", "output_dim0"), rest, strict=True))
            return {"SparseSegmentMeanGrad": partial(ops.SparseSegmentMeanGrad, grad=x, **named)}
        case "sparse_segment_mean_grad_compact":
            named = dict(zip(("indices", "segment_ids", "dense_output_dim0"), rest, strict=True))
            return {"MeanGradV2": partial(ops.SparseSegmentMeanGradV2, grad=x, **named)}
        case "sparse_segment_sum" | "sparse_segment_sum_grad" if has_weights(inputs):
            rows, keys = rest[1::-1] if "grad" in case.job else rest[:2]
            return {
                "gather": lambda: tf.math.unsorted_segment_sum(
                    tf.gather(x, rows) * rest[3][:, None], keys, rest[2]
                )
            }
    s = Segments.of(case, inputs)
    name, common = f"Segment{s.reduction.title()}", {"data": x, "segment_ids": tf.constant(s.ids)}
    if s.indices is not None:
        return {f"Sparse{name}": partial(getattr(ops, f"Sparse{name}"), indices=rest[0], **common)}
    unsorted = getattr(ops, f"Unsorted{name}", tf.math.unsorted_segment_mean)
    ways: Formulations = {
        f"Unsorted{name}": partial(unsorted, num_segments=tf.constant(s.count), **common)
    }
    if s.is_sorted:
        ways[name] = partial(getattr(ops, name), **common)
    return ways
