"""CuPy on PyTorch's stream, and in PyTorch's memory. Importing this needs CuPy.

PyTorch's `record_stream` ignores memory that its allocator did not make, and neither library's pool
can free what the other has cached. So results and scratch arrays all come from PyTorch.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import cupy
import torch
from torch import Tensor

from .._gpu.devices import keep_until_passed
from .._ops.back_ends import CheckedIds
from .._ops.slow_path import slow_path


def device(index: int) -> torch.device:
    return torch.device("cuda", index)


class _Block(cupy.cuda.UnownedMemory):  # type: ignore[misc]
    def __init__(self, size: int, index: int) -> None:
        try:
            self.tensor = torch.empty(size, dtype=torch.uint8, device=device(index))
        except torch.OutOfMemoryError as error:  # CuPy's sort passes on no other kind of error.
            raise MemoryError(str(error)) from None
        super().__init__(self.tensor.data_ptr(), size, self.tensor, index)


@contextlib.contextmanager
def joining(index: int, used: Sequence[CheckedIds] = ()) -> Iterator[None]:
    with (
        torch.cuda.device(index),  # Else PyTorch may return to its own GPU after an allocation.
        cupy.cuda.Stream.from_external(torch.cuda.current_stream(device(index))),
        cupy.cuda.using_allocator(lambda size: cupy.cuda.MemoryPointer(_Block(size, index), 0)),
    ):
        try:
            yield
        except MemoryError as error:  # A program that shrinks its batch expects PyTorch's error.
            raise torch.OutOfMemoryError(str(error)) from error
        for ids in used:
            ids.protect()


@slow_path
def to_tensor(array: Any) -> Tensor:
    """An array in CuPy's own memory, such as the ids of a `Segments`, is copied."""
    index, dtype = array.data.device_id, getattr(torch, array.dtype.name)
    if not array.size:
        return torch.empty(array.shape, dtype=dtype, device=device(index))
    if not (isinstance(array.data.mem, _Block) and array.flags.c_contiguous):
        with joining(index):
            source, array = array, array.copy()
            keep_until_passed(source)
    block = array.data.mem
    offset = (array.data.ptr - block.ptr) // array.itemsize
    tensor = torch.empty(0, dtype=dtype, device=device(index))
    return tensor.set_(block.tensor.untyped_storage(), offset, array.shape)
