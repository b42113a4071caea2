"""Makes `os.fork` wait for our calls into NumPy's BLAS. OpenBLAS deadlocks in a fork during one."""

import os
import threading
from contextlib import AbstractContextManager, ExitStack

# A thread that forks holds the gate, so that a loop of calls cannot starve it.
_gate = threading.RLock()
_locks: dict[int, AbstractContextManager[object]] = {}
_held = threading.local()


def no_fork() -> AbstractContextManager[object]:
    """Each thread has a lock of its own, so calls do not wait for each other."""
    with _gate:
        return _locks.setdefault(threading.get_ident(), threading.RLock())


def _wait_for_calls() -> None:
    _held.locks = ExitStack()
    _held.locks.enter_context(_gate)
    for lock in list(_locks.values()):
        _held.locks.enter_context(lock)


def _release() -> None:
    _held.locks.close()


def _renew() -> None:
    global _gate
    _gate = threading.RLock()
    _locks.clear()


os.register_at_fork(before=_wait_for_calls, after_in_parent=_release, after_in_child=_renew)
