"""Views of other libraries' arrays, as NumPy or CuPy arrays on the same device."""

import importlib
import sys
from typing import Any

import numpy as np

from .._types import Array

# DLPack's kinds of device.
_ON_HOST, _ON_CUDA = (1, 3), (2, 13)
_OURS = (type(None), np.ndarray, np.generic, list, tuple, int, float, complex)
_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


def adopt_on_gpu(value: Any, name: str) -> Any:
    """Return a CuPy view if `value` is on a GPU, and else `value` itself."""
    if isinstance(value, (*_OURS, getattr(sys.modules.get("cupy"), "ndarray", ()))):
        return value
    if getattr(value, "requires_grad", False) is True:
        raise TypeError(
            f"{name} requires gradients, which kernelops does not record; pass {name}.detach()"
        )
    kind = _device_kind(value)
    if kind in _ON_HOST or (kind is None and not hasattr(value, "__cuda_array_interface__")):
        return value
    if kind not in (None, *_ON_CUDA):
        raise TypeError(f"{name} is on a device (DLPack type {kind}) that is no CPU or CUDA GPU")
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        raise TypeError(
            f"{name} is on a GPU, which needs CuPy; install the cuda12 or the cuda13 extra"
        ) from None
    try:
        # Through DLPack, the owner's stream is ordered before the current one without a wait.
        return cupy.from_dlpack(_resolved(value)) if kind else cupy.asarray(value)
    except (*_REFUSALS, KeyError) as error:
        raise TypeError(f"{name} is on a GPU, but CuPy cannot read it: {error}") from error


def adopt_on_host(value: Any, name: str) -> Array:
    """DLPack never copies. PyTorch's other way does not either, and refuses its masked tensors."""
    try:
        if (
            _device_kind(value) in _ON_HOST
            and not isinstance(value, np.ndarray)
            and not _is_tensor(value)
        ):
            try:
                return np.from_dlpack(value)
            except _REFUSALS:  # NumPy 1 takes no read-only array this way.
                if not hasattr(value, "__array__"):
                    raise
        return np.asarray(_resolved(value))
    except _REFUSALS as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name} cannot be read as an array: {error}") from error


def _device_kind(value: Any) -> int | None:
    try:
        return int(value.__dlpack_device__()[0])
    except (*_REFUSALS, AttributeError):
        return None


def _is_tensor(value: Any) -> bool:
    return hasattr(type(value), "resolve_conj")


def _resolved(value: Any) -> Any:
    """PyTorch may only have noted a conjugation or a negation, which its memory does not show."""
    return value.resolve_conj().resolve_neg() if _is_tensor(value) else value
