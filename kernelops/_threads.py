"""How many threads the CPU kernels may use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ._cpu import native
from ._ops.arguments import as_count

MAX_THREADS = 1024


def set_num_threads(n: int) -> None:
    """Let each call use up to `n` threads, the caller included, in the whole process.

    No more threads run than the process has cores. NumPy's BLAS keeps its own setting.

    Examples
    --------
    >>> set_num_threads(get_num_threads())
    """
    global _count
    count = as_count(n, "n", minimum=1)
    if count > MAX_THREADS:
        raise ValueError(f"n must be at most {MAX_THREADS}, not {count}")
    native.set_threads(count)
    _count = count


def get_num_threads() -> int:
    """Return the number of threads that a call may use.

    Examples
    --------
    >>> get_num_threads() >= 1
    True
    """
    return _count


@contextmanager
def num_threads(n: int) -> Iterator[None]:
    """Call `set_num_threads` for the length of a ``with`` block.

    Examples
    --------
    >>> with num_threads(1):
    ...     get_num_threads()
    1
    """
    previous = get_num_threads()
    set_num_threads(n)
    try:
        yield
    finally:
        set_num_threads(previous)


def default_count() -> int:
    if ours := os.environ.get("KERNELOPS_NUM_THREADS", "").strip():
        if not ours.isdecimal() or not 1 <= int(ours) <= MAX_THREADS:
            raise ValueError(
                f"KERNELOPS_NUM_THREADS must be an integer from 1 to {MAX_THREADS}, not {ours!r}"
            )
        return int(ours)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, MAX_THREADS, *cgroup_quotas()]
    # OpenMP allows a list, one count per nesting level. A bad value is not ours to refuse.
    openmp = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if openmp.isdecimal() and int(openmp) > 0:
        limits.append(int(openmp))
    return min(limits)


def cgroup_quotas(root: Path = Path("/")) -> Iterator[int]:
    """Yield the CPU quota, in whole cores, of this process's cgroup and of each one above it."""
    mount = root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                fields = _read(mount / level / "cpu.max").split()
            elif "cpu" in controllers.split(","):
                names = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
                fields = [_read(mount / "cpu" / level / name).strip() for name in names]
            else:
                break
            if len(fields) == 2 and all(field.isdecimal() and int(field) for field in fields):
                yield math.ceil(int(fields[0]) / int(fields[1]))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


_count = default_count()
native.set_threads(_count)
