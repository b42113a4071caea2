"""CuPy views of other libraries' GPU arrays. Our stream waits for theirs; the host does not."""

import sys
from types import SimpleNamespace
from typing import Any

import cupy

from .devices import on_device


def view_dlpack(value: Any) -> Any:
    # PyTorch exports only from the GPU that is current by its own record, which CUDA does not set.
    torch = sys.modules.get("torch")
    select = torch.cuda.device if torch and isinstance(value, torch.Tensor) else on_device
    tensorflow = sys.modules.get("tensorflow")
    with select(value.__dlpack_device__()[1]):
        if tensorflow and isinstance(value, tensorflow.Tensor):
            # TensorFlow refuses a stream. It waits for its own work before it exports a tensor.
            return cupy.from_dlpack(value.__dlpack__())
        return cupy.from_dlpack(value)


def view_interface(value: Any) -> Any:
    """View the array. Left alone, CuPy would copy it to the current GPU and block the host."""
    interface, runtime = value.__cuda_array_interface__, cupy.cuda.runtime
    pointer = interface["data"][0]
    index = runtime.pointerGetAttributes(pointer).device if pointer else runtime.getDevice()
    with on_device(index):
        if interface.get("stream") is not None:
            event = cupy.cuda.Event(disable_timing=True)
            runtime.eventRecord(event.ptr, interface["stream"])
            cupy.cuda.get_current_stream().wait_event(event)
        ordered = {**interface, "stream": None}
        return cupy.asarray(SimpleNamespace(__cuda_array_interface__=ordered, owner=value))
