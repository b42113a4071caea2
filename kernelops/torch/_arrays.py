"""Between tensors and the arrays and checked ids of the core."""

import ctypes
from contextlib import AbstractContextManager
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._cpu import bfloat16, native
from .._ops.back_ends import CPU, CheckedIds, gpu
from .._ops.inputs.arrays import as_array
from .._ops.inputs.ids import verify
from .._ops.inputs.libraries import view_tensor
from .._ops.segment.live import BY_ADDRESS, watch
from .._ops.segment.segments_class import Segments
from .._types import ANY_ORDER, DROPS_NEGATIVES, Array, IdRule
from ._graphs import kept

# Ids are checked once where a call runs at once. A graph of `torch.compile` holds only tensors.
Ids: TypeAlias = CheckedIds | Tensor
# GCC's, Intel's and LLVM's OpenMP all have this function. A PyTorch without OpenMP gives 0.
_PARALLEL = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0)
PARALLEL_ADDRESS = ctypes.cast(_PARALLEL, ctypes.c_void_p).value or 0


class _OnItsThreads:
    def __enter__(self) -> None:
        self._before = native.kernels.use_team(PARALLEL_ADDRESS, torch.get_num_threads())

    def __exit__(self, *error: object) -> None:
        native.kernels.use_team(PARALLEL_ADDRESS, self._before)


def joining_pytorch(tensor: Tensor, *used: Ids | None) -> AbstractContextManager[None]:
    """Our kernels join PyTorch's stream and its allocator, and `used` outlive them there. On the
    CPU they run on its threads, which would otherwise compete with ours."""
    if not tensor.is_cuda:
        return _OnItsThreads()
    from ._cuda import joining

    return joining(tensor.get_device(), [x for x in used if not isinstance(x, Tensor | None)])


def to_array(tensor: Tensor) -> Array:
    if tensor.is_cpu:
        return view_tensor(tensor)
    if tensor.dtype == torch.bfloat16:
        return to_array(tensor.detach().resolve_neg().view(torch.int16)).view(bfloat16.dtype())
    return as_array(tensor.detach(), "a tensor")


def to_tensor(array: Array) -> Tensor:
    if type(array) is not np.ndarray:
        from ._cuda import to_tensor as on_gpu

        return on_gpu(array)
    if bfloat16.matches(array.dtype):
        return to_tensor(array.view(np.int16)).view(torch.bfloat16)
    tensor = torch.from_numpy(array)
    # An empty array has strides of its own, which the compiler would check.
    return tensor if array.size else tensor.new_empty(tensor.shape)


def checked(ids: Ids, limit: int, name: str, limit_name: str, drops: bool = True) -> CheckedIds:
    """A copy, so that the gradient finds the same ids. The names are for an error."""
    if not isinstance(ids, Tensor):
        return ids
    with joining_pytorch(ids):
        array = to_array(ids)
        found = _of_a_live_segments(ids, limit) or (CPU if ids.is_cpu else gpu()).ids.copy(
            array, limit
        )
        if found is not None and (drops or not found.drops_rows()):
            return found
        verify(
            IdRule(array, name, limit, limit_name, DROPS_NEGATIVES if drops else ANY_ORDER),
            None,
            True,
        )
    raise IndexError(f"{name} went out of range during the call")


def _of_a_live_segments(ids: Tensor, limit: int) -> CheckedIds | None:
    found = BY_ADDRESS.get(ids.data_ptr()) if ids.is_cpu and ids.is_contiguous() else None
    if found is None or found.offsets is not None:
        return None
    is_whole = (found.count, found.keys.itemsize) == (ids.shape[0], ids.element_size())
    return kept(found) if is_whole and found.segments == limit else None


def of_offsets(offsets: Tensor, size: int, has_end: bool) -> CheckedIds:
    """The bags of `size` indices. `offsets` has where each starts, and perhaps the end."""
    if not len(offsets):
        return checked(offsets.new_full((size,), -1), 0, "offsets", "")
    last = int(offsets[-1])
    if has_end and last != size:
        raise ValueError(f"offsets[-1] = {last} must be the number of indices, {size}")
    if last > size:
        raise ValueError(f"offsets[-1] = {last} is past the {size} indices")
    bounds = offsets if has_end else torch.cat([offsets, offsets.new_tensor([size])])
    with joining_pytorch(offsets):
        return Segments.from_offsets(to_array(bounds))._ids


def keys_of(ids: Ids) -> Tensor:
    """It must not be written to."""
    return ids if isinstance(ids, Tensor) else to_tensor(ids.keys)


def _attach_tensor(ids: CheckedIds) -> None:
    """Dynamo could make this view itself, but its check of it fails under `inference_mode`."""
    with torch.inference_mode(False):  # A gradient may need it later.
        vars(ids)["tensor"] = torch.from_numpy(ids.source)


watch(_attach_tensor)
