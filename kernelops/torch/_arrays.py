"""Converts between tensors and arrays, and runs our kernels on PyTorch's threads and streams."""

import ctypes
from contextlib import AbstractContextManager
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._cpu import bfloat16, native
from .._ops.back_ends import CheckedIds
from .._ops.inputs.arrays import as_array
from .._ops.inputs.libraries import view_tensor
from .._types import Array

# An eager call checks its ids once. A graph of `torch.compile` can hold only tensors.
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
    """On a GPU, use PyTorch's stream and allocator, and keep `used` alive until the kernels have
    run. On the CPU, use PyTorch's threads, which would otherwise compete with ours."""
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
