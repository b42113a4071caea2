"""The edges of a graph whose two ends are both a `Segments`, in the order of one end.

That is the layout of a CSR matrix. It follows from two objects that never change, so it is worked
out at their first call together, and lives as long as both do.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from .._cpu.segment import CheckedIds as OnCpu
from .._ops.back_ends import CheckedIds
from .._types import Array

# For fewer, NumPy gathers the weights before our threads would have started.
_FEW_EDGES = 1 << 15


class Edges(NamedTuple):
    """Those that are not dropped. `positions` says where each stood, to find its weight."""

    ids: CheckedIds
    rows: Array
    positions: CheckedIds

    def arrange(self, weights: Array) -> Array:
        if self.positions.count < _FEW_EDGES:
            return weights.take(self.positions.keys, 0)
        return self.positions.expand(weights, 0)


_KEPT: WeakKeyDictionary[CheckedIds, WeakKeyDictionary[CheckedIds, Edges]] = WeakKeyDictionary()


def kept(ids: CheckedIds) -> CheckedIds:
    """Note that these belong to a `Segments`, and so may come again."""
    if ids not in _KEPT:
        _KEPT[ids] = WeakKeyDictionary()
    return ids


def edges_of(ids: CheckedIds, indices: CheckedIds) -> Edges | None:
    partners = _KEPT.get(ids)
    if partners is None or indices not in _KEPT or not isinstance(ids, OnCpu) or not ids.count:
        return None
    if (edges := partners.get(indices)) is None:
        positions = ids.sorted_positions()
        if indices.drops_rows():
            positions = positions[indices.keys[positions] >= 0]
        starts = np.arange(ids.segments + 1, dtype=ids.keys.dtype)
        by_offsets = OnCpu.copy_offsets(ids.keys[positions].searchsorted(starts))
        assert by_offsets is not None
        order = OnCpu.borrow(
            positions.astype(np.intp) if ids.count < _FEW_EDGES else positions, ids.count
        )
        edges = partners[indices] = Edges(by_offsets, indices.keys[positions], order)
    return edges
