"""The arrays pick the device. Lists and numbers have none, and go where the arrays are."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .back_ends import CPU, BackEnd, gpu
from .foreign import adopt_on_gpu

_PLACELESS = (type(None), list, tuple, range, int, float, complex, np.generic)


def is_on_gpu(value: object) -> bool:
    # No CuPy array exists before the program has imported CuPy.
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


@contextmanager
def back_end(**arguments: Any) -> Iterator[BackEnd]:
    """Yield the back end for the device of `arguments`, with that device current."""
    arguments |= {name: adopt_on_gpu(x, name) for name, x in arguments.items() if name != "out"}
    first = next((name for name, value in arguments.items() if is_on_gpu(value)), None)
    if first is None:
        yield CPU
        return
    device = arguments[first].device
    for name, value in arguments.items():
        if is_on_gpu(value):
            if value.device.id != device.id:
                raise ValueError(
                    f"{first} is on GPU {device.id}, but {name} is on GPU {value.device.id}"
                )
        elif not isinstance(value, _PLACELESS):
            kind = "NumPy array" if type(value) is np.ndarray else type(value).__name__
            raise TypeError(
                f"{first} is on a GPU, but {name} is a {kind}; nothing is copied between "
                "devices, so use cupy.asarray or cupy.asnumpy"
            )
    with device:
        yield gpu()
