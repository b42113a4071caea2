"""The kernels in use. There are no native ones yet, so every call takes the NumPy path."""

from . import entry_points

kernels = entry_points
isa = "numpy"
why_missing = "this version has none"


def available_isas() -> list[str]:
    return ["numpy"]


def select(name: str) -> None:
    if name != isa:
        raise ValueError(f"no such ISA: {name!r}")


def set_threads(count: int) -> None:
    """Plain NumPy runs on the caller's thread."""
