from typing import Any

import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from asv_paired.machine import usable_cores

from ...report.environment import thread_count
from ...suite.harness import Case
from . import Formulations

VERSION = onnxruntime.__version__


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    """The weights are a constant of the model, so the session packs them as it starts."""
    x, weights = inputs
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, (len(x), weights.shape[1]))],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(usable_cores())
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"x": x}
    return {"MatMul": lambda: session.run(["y"], feed)[0]}
