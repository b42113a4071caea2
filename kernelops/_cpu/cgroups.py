"""The limits that Linux's control groups put on this process, in either version."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path


def cpu_quotas(root: Path = Path("/")) -> Iterator[int]:
    """Yield each CPU quota, rounded up to whole cores."""
    for values in _settings(root, "cpu", "cpu.max", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        if len(values) == 2:
            yield math.ceil(values[0] / values[1])


def memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield each memory limit, in bytes."""
    for values in _settings(root, "memory", "memory.max", ["memory.limit_in_bytes"]):
        yield from values


def _settings(root: Path, controller: str, v2: str, v1: Sequence[str]) -> Iterator[list[int]]:
    """Yield the positive numbers in the named files, for our cgroup and each ancestor."""
    mount = root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        folder, names = (mount / controller, v1) if controllers else (mount, [v2])
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            fields = " ".join(_read(folder / level / name) for name in names).split()
            yield [int(field) for field in fields if field.isdecimal() and int(field)]


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
