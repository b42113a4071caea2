"""The ids of each `Segments` on the CPU that is alive.

A graph of `torch.compile` carries only a tensor that views their keys. Its operators find the rest
here, by that tensor's address.
"""

from collections.abc import Callable
from weakref import WeakValueDictionary

import numpy as np

from ..back_ends import CheckedIds

BY_ADDRESS: WeakValueDictionary[int, CheckedIds] = WeakValueDictionary()
_watchers: list[Callable[[CheckedIds], None]] = []


def remembered(ids: CheckedIds) -> CheckedIds:
    if ids.xp is np:
        BY_ADDRESS[ids.source.__array_interface__["data"][0]] = ids
        for watcher in _watchers:
            watcher(ids)
    return ids


def watch(watcher: Callable[[CheckedIds], None]) -> None:
    """Call it on all that are alive, and on each one to come."""
    _watchers.append(watcher)
    for reference in BY_ADDRESS.valuerefs():
        if (ids := reference()) is not None:
            watcher(ids)
