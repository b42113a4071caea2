"""Other libraries are recognised by their public types, without importing any of them."""

import sys


def is_a(value: object, module: str, *names: str) -> bool:
    """`isinstance` without an import: no instance can exist before its module is loaded."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, x, ()) for x in names))


def is_xarray(value: object) -> bool:
    return is_a(value, "xarray", "DataArray", "Variable")


def is_tensor(value: object) -> bool:
    return is_a(value, "torch", "Tensor")


def is_on_gpu(value: object) -> bool:
    # No CuPy array exists before the program has imported CuPy.
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))
