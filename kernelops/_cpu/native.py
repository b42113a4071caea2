"""Loads the extension and chooses the ISA. Without it every call takes the NumPy path."""

import importlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np


class _Declining:
    """Stands in for the extension: each entry point declines."""

    empty = staticmethod(np.empty)

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments: None


extension: Any
try:
    extension = importlib.import_module("kernelops._kernels")
    why_missing = ""
except ImportError as error:
    extension = None
    why_missing = f"{error}; install kernelops again with GCC 11 or later, or with Clang"
    if (Path(__file__).parents[1] / "_native").is_dir():
        why_missing = (
            "Python has imported the source folder, which is not built. Start Python in another "
            "folder to get an installed kernelops, or run `make extension`"
        )

# The operations read `kernels` and `isa`. `select` sets both.
if TYPE_CHECKING:
    from .. import _kernels

    kernels = _kernels
isa = "numpy"


def available_isas() -> list[str]:
    """Return the ISAs that can run here, best first. The last is "numpy": no native kernels."""
    return [*(extension.supported_isas() if extension else []), "numpy"]


def select(name: str) -> None:
    if name not in available_isas():
        raise ValueError(
            f"KERNELOPS_ISA is {name!r}, but this installation and processor offer "
            f"{', '.join(available_isas())}"
        )
    if name != "numpy":
        extension.select_isa(name)
    globals().update(kernels=_Declining() if name == "numpy" else extension, isa=name)


def set_threads(count: int) -> int:
    """Set the number of threads, and return it after the pool has capped it."""
    return int(extension.set_threads(count)) if extension else count


_forced = os.environ.get("KERNELOPS_ISA", "").strip().lower()
select(_forced or available_isas()[0])
if why_missing and not _forced:
    warnings.warn(
        f"kernelops has no native kernels and runs on plain NumPy, slowly: {why_missing}",
        RuntimeWarning,
        stacklevel=2,
    )
