from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from asv_paired.machine import usable_cores

from ...plugin.environment import thread_count
from ...suite.harness import Array, Case
from . import Formulations, packed_as

VERSION = onnxruntime.__version__
_BLOCK = 128


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    """The weights are a constant of the model, so the session packs them as it starts."""
    x, weights = inputs
    if packed_as(case) != "int8":
        node = helper.make_node("MatMul", ["x", "w"], ["y"])
        return {"MatMul": _session(node, x, weights.shape[1], w=weights)}
    (k, n), constants = weights.shape, _quantized(weights)
    options = {"domain": "com.microsoft", "K": k, "N": n, "bits": 8, "block_size": _BLOCK}
    # The fastest level rounds the activations to int8. The others take 10 times as long.
    node = helper.make_node("MatMulNBits", ["x", *constants], ["y"], accuracy_level=4, **options)
    return {"MatMulNBits": _session(node, x, n, **constants)}


def _quantized(weights: Array) -> dict[str, Array]:
    """Round the weights as `pack_matrix` does, to unsigned bytes whose zero point is 128."""
    padded = np.pad(weights, [(0, -len(weights) % _BLOCK), (0, 0)])
    blocks = np.ascontiguousarray(padded.T).reshape(weights.shape[1], -1, _BLOCK)
    scales = np.abs(blocks).max(axis=-1, keepdims=True) / 127
    return {"w": (np.rint(blocks / scales) + 128).astype(np.uint8), "scales": scales.reshape(-1)}


def _session(node: Any, x: Array, columns: int, **constants: Array) -> Callable[[], Any]:
    graph = helper.make_graph(
        [node],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, (len(x), columns))],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=operators, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(usable_cores())
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"x": x}
    return lambda: session.run(["y"], feed)[0]
