"""Views of other libraries' arrays, as NumPy or CuPy arrays on the same device."""

import sys
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..._cpu import bfloat16, native
from ..._types import Array
from .foreign_types import is_a, is_on_gpu, is_tensor, is_xarray
from .nulls import WithNulls, can_have_nulls, read_columns
from .refusals import SEQUENCES, arrays_within, refuse_lost_meaning, refuse_unreadable

# DLPack's kinds of device.
_ON_HOST, _ON_CUDA = (1, 3), (2, 13)
_OURS = (type(None), np.ndarray, np.generic, list, tuple, int, float, complex)
_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


# Within an operation: each foreign argument and its converted form, keyed by the argument's `id`.
adopted: ContextVar[dict[int, tuple[Any, Any]] | None] = ContextVar("adopted", default=None)


def adopt_on_gpu(value: Any, name: str) -> Any:
    """Return a CuPy view if `value` is on a GPU, and else what `adopt_on_host` takes."""
    if isinstance(value, _OURS) or is_on_gpu(value):
        return value
    if (known := adopted.get()) is None:
        return _adopt(value, name)
    if id(value) not in known:
        known[id(value)] = value, _adopt(value, name)
    return known[id(value)][1]


def _adopt(value: Any, name: str) -> Any:
    if is_xarray(value):
        return adopt_on_gpu(value.data, name)
    if is_a(value, "tensorflow", "Variable"):  # It has no DLPack of its own.
        value = value.value()
    refuse_unreadable(value, name)
    # pyarrow warns, or raises, if an array with nulls is asked for its DLPack.
    kind = None if can_have_nulls(value) else _device_kind(value)
    if kind in _ON_HOST or (kind is None and not _has_cuda_interface(value)):
        return value
    if kind not in (None, *_ON_CUDA):
        raise TypeError(f"{name} is on a device (DLPack type {kind}) that is no CPU or CUDA GPU")
    refuse_lost_meaning(value, name)
    try:
        from ..._gpu.foreign import view_dlpack, view_interface
    except ImportError:
        raise TypeError(
            f"{name} is on a GPU, which needs CuPy; install the cuda12 or the cuda13 extra"
        ) from None
    try:
        return view_dlpack(_resolved(value)) if kind else view_interface(value)
    except (*_REFUSALS, KeyError) as error:
        raise TypeError(f"{name} is on a GPU, but CuPy cannot read it: {error}") from error


def adopt_on_host(value: Any, name: str, of_ids: bool) -> WithNulls:
    refuse_lost_meaning(value, name, of_ids)
    try:
        is_column = can_have_nulls(value)
        array, nulls = (
            read_columns(value, name) if is_column else (_view_on_host(value, name), None)
        )
    except _REFUSALS as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name} cannot be read as an array: {error}") from error
    if type(array) is not np.ndarray:  # `__array__` may return any subclass.
        refuse_lost_meaning(array, name, of_ids)
    return np.asarray(array), nulls


def _view_on_host(value: Any, name: str) -> Array:
    if is_tensor(value):
        refuse_unreadable(value, name)
        return view_tensor(value)
    may_hold_tensors = isinstance(value, SEQUENCES) and "torch" in sys.modules
    if may_hold_tensors and any(map(is_tensor, arrays_within(value))):
        value = [_view_on_host(item, name) for item in value]
    elif _device_kind(value) in _ON_HOST and not isinstance(value, np.ndarray):
        try:
            return np.from_dlpack(value)
        except _REFUSALS:  # NumPy 1 takes no read-only array this way.
            if not hasattr(value, "__array__"):
                raise
    array: Array = np.asanyarray(value)
    return array


def view_tensor(tensor: Any) -> Array:
    """The view must not outlive the call, since the tensor's memory moves if it is resized."""
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided:
        raise TypeError(f"its layout is {tensor.layout}; pass a dense tensor")
    if not tensor.is_neg() and tensor.data_ptr() > 8 * tensor.storage_offset():
        api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        if (view := native.kernels.view_tensor(tensor, tensor.untyped_storage(), api)) is not None:
            return view
    tensor = _resolved(tensor)
    # DLPack would export a null pointer, or an offset from one.
    if tensor.numel() and tensor.data_ptr() <= tensor.storage_offset() * tensor.itemsize:
        storage = tensor.untyped_storage()
        if storage.device.type != "cpu" or not storage.nbytes():
            raise TypeError(f"the tensor has no memory on its device ({tensor.device})")
        tensor = tensor.clone()  # Autograd has tensors of zeros that it never allocates.
    # `numpy()` forbids resizing a storage for ever, so it gets an alias with a storage of its own.
    # `numpy.from_dlpack` would not do for `out`: NumPy 1 makes that view read-only.
    alias = torch.from_dlpack(torch.utils.dlpack.to_dlpack(tensor))
    is_bfloat16 = alias.dtype == torch.bfloat16
    array: Array = (alias.view(torch.int16) if is_bfloat16 else alias).numpy()
    return array.view(bfloat16.dtype()) if is_bfloat16 else array


def _has_cuda_interface(value: Any) -> bool:
    try:
        return hasattr(value, "__cuda_array_interface__")
    except _REFUSALS:  # Reading the value on the host then raises a better error.
        return False


def _device_kind(value: Any) -> int | None:
    try:
        return int(value.__dlpack_device__()[0])
    except (*_REFUSALS, AttributeError):
        return None


def _resolved(value: Any) -> Any:
    """Apply a tensor's lazy conjugation or negation, which its memory does not show."""
    return value.resolve_conj().resolve_neg() if is_tensor(value) else value
