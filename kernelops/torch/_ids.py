"""Converts between tensors of ids and `CheckedIds`."""

import gc
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._ops.back_ends import CPU, CheckedIds, gpu
from .._ops.inputs.ids import verify
from .._ops.segment.owned_ids import ON_KEEPING, copy_of_offsets
from .._types import ANY_ORDER, DROPS_NEGATIVES, IdRule
from ._arrays import Ids, joining_pytorch, to_array, to_tensor


def checked(ids: Ids, limit: int, name: str, limit_name: str, drops: bool = True) -> CheckedIds:
    """Check and copy the ids, so that the backward pass sees the same. The names are for errors."""
    if not isinstance(ids, Tensor):
        return ids
    with joining_pytorch(ids):
        array = to_array(ids)
        found = _owner_of(ids, limit) or (CPU if ids.is_cpu else gpu()).ids.copy(array, limit)
        if found is not None and (drops or not found.drops_rows()):
            return found
        order = DROPS_NEGATIVES if drops else ANY_ORDER
        verify(IdRule(array, name, limit, limit_name, order), None, True)
    raise IndexError(f"{name} went out of range during the call")


def of_offsets(offsets: Tensor, size: int, has_end: bool) -> CheckedIds:
    """The bags of `size` indices. `offsets` has where each starts, and perhaps the end."""
    if not offsets.shape[0]:
        return checked(offsets.new_full((size,), -1), 0, "offsets", "")
    with joining_pytorch(offsets):
        last = (bounds := to_array(offsets))[-1:].item()
        if has_end and last != size:
            raise ValueError(f"offsets[-1] = {last} must be the number of indices, {size}")
        if last > size:
            raise ValueError(f"offsets[-1] = {last} is past the {size} indices")
        if not has_end and offsets.is_cpu:
            bounds = np.concatenate([bounds, [size]])
        elif not has_end:
            bounds = to_array(torch.cat([offsets, offsets.new_tensor([size])]))
        return copy_of_offsets(bounds)


def keys_of(ids: Ids) -> Tensor:
    """Return the ids as a tensor, which may share their memory and must not be written to."""
    return ids if isinstance(ids, Tensor) else to_tensor(ids.keys)


def _lend_tensor(ids: Any) -> None:
    """A graph carries only tensors, so a `Segments` lends it one whose storage knows its owner.

    Dynamo makes a new tensor of an array at each call, so this one must exist before it traces.
    """
    if ids.xp is np:
        with torch.inference_mode(False):  # A gradient may need it later.
            ids.tensor = torch.from_numpy(ids.source)
        ids.tensor.untyped_storage().checked_ids = weakref.ref(ids)


def _lend_to_older_ids() -> None:
    """A program may have made a `Segments` before it imported this module."""
    for found in gc.get_objects():
        if type(found) is CPU.ids and found.is_kept:
            _lend_tensor(found)


def _owner_of(ids: Tensor, limit: int) -> CheckedIds | None:
    found: Any = getattr(ids.untyped_storage(), "checked_ids", lambda: None)()
    is_whole = found and found.offsets is None and found.tensor.is_set_to(ids)
    return (
        found if is_whole and found.segments == limit and found.tensor.dtype == ids.dtype else None
    )


ON_KEEPING.append(_lend_tensor)
_lend_to_older_ids()
