"""How many threads the CPU kernels may use."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import SupportsIndex

from ._cpu import cgroups, native
from ._ops.inputs.scalars import as_count

MAX_THREADS = 1024


def set_num_threads(n: SupportsIndex) -> None:
    """Let each call use up to `n` threads, the caller included, in the whole process.

    No more run than 256, or than the process has cores. NumPy's BLAS keeps its own setting.

    Examples
    --------
    >>> set_num_threads(get_num_threads())
    """
    global _count
    _follow_data_loader()
    count = as_count(n, "n", minimum=1)
    if count > MAX_THREADS:
        raise ValueError(f"n must be at most {MAX_THREADS}, not {count}")
    with _lock:
        _count = native.set_threads(count)


def get_num_threads() -> int:
    """Return the number of threads that a call may use.

    Examples
    --------
    >>> get_num_threads() >= 1
    True
    """
    _follow_data_loader()
    return _count


@contextmanager
def num_threads(n: SupportsIndex) -> Iterator[None]:
    """Call `set_num_threads` for the length of a ``with`` block.

    Where the blocks of several threads overlap, the newest that is open holds.

    Examples
    --------
    >>> with num_threads(1):
    ...     get_num_threads()
    1
    """
    block = object()
    try:
        with _lock:
            _restores[block] = get_num_threads()
            set_num_threads(n)
        yield
    finally:
        try:
            _close(block)
        finally:
            _close(block)  # Ctrl-C may have cut the first one short.


def _close(block: object) -> None:
    with _lock:
        blocks = list(_restores)
        if block not in blocks:
            return
        if newer := blocks[blocks.index(block) + 1 :]:
            _restores[newer[0]] = _restores[block]
        else:
            set_num_threads(_restores[block])
        del _restores[block]


def default_count() -> int:
    if ours := os.environ.get("KERNELOPS_NUM_THREADS", "").strip():
        if not ours.isdecimal() or not 1 <= int(ours) <= MAX_THREADS:
            raise ValueError(
                f"KERNELOPS_NUM_THREADS must be an integer from 1 to {MAX_THREADS}, not {ours!r}"
            )
        return int(ours)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, MAX_THREADS, *cgroups.cpu_quotas()]
    # OpenMP allows a list, one count per nesting level. A bad value is not ours to refuse.
    openmp = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if openmp.isdecimal() and int(openmp) > 0:
        limits.append(int(openmp))
    return min(limits)


def _follow_data_loader() -> None:
    """PyTorch holds each worker of a DataLoader to one thread, since together they fill the cores.

    PyTorch sets that limit after the worker has started, so we check at our first use there.
    """
    global _is_first_use
    if not _is_first_use:
        return
    _is_first_use = False
    worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", lambda: None)
    if worker_info() is not None and not os.environ.get("KERNELOPS_NUM_THREADS", "").strip():
        set_num_threads(min(_count, sys.modules["torch"].get_num_threads()))


def _begin_process() -> None:
    global _lock, _is_first_use
    _lock, _is_first_use = threading.RLock(), True
    if native.extension:
        native.extension.call_before_threaded_work(_follow_data_loader)


_lock: threading.RLock
_is_first_use: bool
# The open `num_threads` blocks of all threads, oldest first, and the count that each will restore.
_restores: dict[object, int] = {}
_count = native.set_threads(default_count())
_begin_process()
os.register_at_fork(after_in_child=_begin_process)
