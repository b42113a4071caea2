"""The checks of the public functions' arguments, and the form in which operators get their ids."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from .._ops.segment.segments_class import Segments, checked_ids_of
from .._types import OFFSETS
from ._arrays import Ids
from ._ids import checked, keys_of
from ._operators import bag_ids

_PLAIN, _CPU = (Tensor, torch.nn.Parameter), torch.device("cpu")
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def is_traced(*values: object) -> bool:
    """Whether PyTorch may be recording a graph, or the tensors may have no numbers to read."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or is_in_torch_dispatch_mode():
        return True
    for value in values:
        if isinstance(value, Tensor) and (type(value) not in _PLAIN or value.is_meta):
            return True
    return False


def as_operand(
    ids: Tensor | Segments, limit: int, name: str, limit_name: str, traced: bool, drops: bool = True
) -> Ids:
    if isinstance(ids, Segments):
        own: Any = checked_ids_of(ids)
        if traced:
            if own.xp is not np:
                # A tracer has no memory to copy into, and the operator copies its ids anyway.
                return torch.from_dlpack(own.keys)
            # `tensor` is None only if `gc.freeze` hid these ids from `_lend_to_older_ids`.
            source = torch.from_numpy(own.source) if own.tensor is None else own.tensor
            return bag_ids(source, own.count, True) if own.order == OFFSETS else source
        if own.segments == limit and (drops or not own.drops_rows()):
            return own
        ids = keys_of(own)
    return ids if traced else checked(ids, limit, name, limit_name, drops)


def as_num_segments(count: Any, ids: Tensor | Segments) -> int:
    if count is None:
        if not isinstance(ids, Segments):
            raise TypeError("num_segments is needed, unless ids is a Segments")
        return ids.num_segments
    if isinstance(count, bool) or not isinstance(count, (int, torch.SymInt, np.integer)):
        advice = "; pass int(num_segments)" if isinstance(count, Tensor) else ""
        raise TypeError(f"num_segments must be an integer, not {type(count).__name__}{advice}")
    if count < 0:
        raise ValueError(f"num_segments must be at least 0, not {count}")
    if isinstance(ids, Segments) and count != ids.num_segments:
        raise ValueError(f"num_segments is {count}, but ids has {ids.num_segments} segments")
    return int(count) if isinstance(count, np.integer) else count


def length_of(ids: Tensor | Segments, name: str) -> int:
    """Return the number of ids, after checking a tensor's dtype and shape."""
    if isinstance(ids, Segments):
        return checked_ids_of(ids).count
    check_tensor(ids, name)
    if ids.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must hold int32 or int64, not {ids.dtype}")
    if ids.ndim != 1:
        raise ValueError(f"{name} must have one axis, but its shape is {tuple(ids.shape)}")
    length: int = ids.shape[0]
    return length


def check_devices(**values: Tensor | Segments | None) -> None:
    given = [(name, _device_of(x)) for name, x in values.items() if x is not None]
    for name, device in given[1:]:
        if device != given[0][1]:
            raise ValueError(f"{given[0][0]} is on {given[0][1]}, but {name} is on {device}")
    if given[0][1] != _CPU and given[0][1].type not in ("cuda", "meta"):
        raise TypeError(f"{given[0][0]} is on {given[0][1]}, which is no CPU or CUDA GPU")


def _device_of(value: Tensor | Segments) -> torch.device:
    if isinstance(value, Tensor):
        return value.device
    ids: Any = checked_ids_of(value)
    if ids.xp is np:
        return _CPU
    from ._cuda import device

    return device(ids.source.device.id)


def check_tensor(value: Any, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
    if value.is_nested or value.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not a sparse or a nested one")


def check_floats(tensor: Tensor, name: str) -> None:
    check_tensor(tensor, name)
    if tensor.dtype not in _FLOATS:
        raise TypeError(f"{name} must hold floats of 16, 32 or 64 bits, not {tensor.dtype}")
    if tensor.ndim == 0:
        raise ValueError(f"{name} must have at least one axis, but it is a scalar")
    # PyTorch would silently drop the tangent.
    if not torch.compiler.is_compiling() and unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(f"{name} has a tangent, but kernelops.torch has no forward mode")


def check_weights(weights: Tensor, shape: tuple[int, ...]) -> None:
    """`shape` is that of the rows to weigh."""
    check_floats(weights, "weights")
    pairs = zip(weights.shape[1:], shape[1:], strict=False)
    lines_up = weights.ndim <= len(shape) and all(own in (1, size) for own, size in pairs)
    if not (weights.shape[0] == shape[0] and lines_up):
        raise ValueError(
            f"weights must have a factor for each of the {shape[0]} ids, or else the first axes "
            f"of {shape}, but its shape is {tuple(weights.shape)}"
        )
