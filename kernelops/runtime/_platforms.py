"""What the runtime needs of the hardware, and how the CPU provides it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._cpu.memory import allocate
from .._types import Array, Shape


class Platform:
    """The CPU. _cuda.py has the GPU's subclass."""

    name = "cpu"

    def new_stream(self) -> Any:
        """Return a `CudaStream`, or None where a stream is only its thread."""
        return None

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return allocate(shape, dtype)

    def pinned_empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return allocate(shape, dtype)

    def copier(self, destination: Any, source: Any) -> Callable[[Any, Any], None]:
        """Return the function for this copy, or raise if there is none."""
        check_host_array(destination, "destination")
        check_host_array(source, "source")
        return np.copyto


def check_host_array(array: Any, name: str) -> None:
    if not isinstance(array, np.ndarray) or isinstance(array, np.ma.MaskedArray):
        raise TypeError(
            f"{name} must be an array of this device or a NumPy array, not {type(array).__name__}"
        )
    if name == "destination" and not array.flags.writeable:
        raise ValueError("destination is read-only")
