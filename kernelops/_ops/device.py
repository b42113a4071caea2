"""The arrays pick the device. Lists and numbers have none, and go where the arrays are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .back_ends import CPU, BackEnd, gpu
from .inputs.foreign_types import is_on_gpu
from .inputs.libraries import adopt_on_gpu, adopted

_WITHOUT_DEVICE = (list, tuple, range, int, float, complex, np.generic)


def on_host(array: Any) -> Any:
    if not is_on_gpu(array):
        return array
    from .._gpu.arrays import readable

    return readable(array, array.dtype).get()


def home_stream_of(value: Any) -> Any:
    """Return the `HomeStream` of a newly allocated GPU array, or None on the CPU."""
    if not is_on_gpu(value):
        return None
    from .._gpu.devices import HomeStream

    return HomeStream(value.data.device_id)


@contextmanager
def back_end(**arguments: Any) -> Iterator[BackEnd]:
    """Yield the back end for the device of `arguments`, with that device current."""
    known: dict[int, tuple[Any, Any]] = {}
    token = adopted.set(known)
    try:
        arguments = {
            name: x if name == "out" else adopt_on_gpu(x, name)
            for name, x in arguments.items()
            if x is not None
        }
        if (index := _gpu_of(arguments)) is None:
            yield CPU
            return
        from .._gpu.devices import keep_until_passed, on_device

        with on_device(index):
            try:
                yield gpu()
            finally:
                if known:
                    keep_until_passed(known)
    finally:
        adopted.reset(token)


def _gpu_of(arguments: dict[str, Any]) -> int | None:
    first = next((name for name, value in arguments.items() if is_on_gpu(value)), None)
    if first is None:
        return None
    index: int = arguments[first].data.device_id
    for name, value in arguments.items():
        if is_on_gpu(value):
            if value.data.device_id != index:
                raise ValueError(
                    f"{first} is on GPU {index}, but {name} is on GPU {value.data.device_id}"
                )
        elif not isinstance(value, _WITHOUT_DEVICE):
            kind = "NumPy array" if type(value) is np.ndarray else type(value).__name__
            raise TypeError(
                f"{first} is on a GPU, but {name} is a {kind}; nothing is copied between "
                "devices, so use cupy.asarray or cupy.asnumpy"
            )
    return index
