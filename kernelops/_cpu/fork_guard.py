"""Makes `os.fork` wait for our calls into NumPy's BLAS, during which OpenBLAS would deadlock."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeVar

R = TypeVar("R")

# A thread that forks holds the gate, so that a loop of calls cannot starve it.
_gate = threading.RLock()
_locks: dict[int, AbstractContextManager[object]] = {}
_local = threading.local()


def without_fork(function: Callable[..., R], *arguments: Any) -> R:
    """Call `function`. Each thread has a lock of its own, so calls do not wait for each other."""
    # A nested call, as from a signal handler, must not wait at the gate: the fork waits for it.
    if getattr(_local, "is_inside", False):
        return function(*arguments)
    with _gate:
        lock = _locks.setdefault(threading.get_ident(), threading.RLock())
    try:
        _local.is_inside = True
        with lock:
            return function(*arguments)
    finally:
        _local.is_inside = False


def _wait_for_calls() -> None:
    _local.locks = ExitStack()
    _local.locks.enter_context(_gate)
    for lock in list(_locks.values()):
        _local.locks.enter_context(lock)


def _release() -> None:
    _local.locks.close()


def _renew() -> None:
    global _gate
    _gate = threading.RLock()
    _locks.clear()


os.register_at_fork(before=_wait_for_calls, after_in_parent=_release, after_in_child=_renew)
