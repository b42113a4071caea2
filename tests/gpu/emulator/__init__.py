"""Runs the shipped .cu files and the shipped launch code on the CPU, under ASan and UBSan.

It stands in for CuPy in tests alone. It shows that results are right, and nothing about speed.
"""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import kernelops._gpu
from kernelops._gpu import availability

from . import fake_cupy, fake_libraries

_LIBRARIES = SimpleNamespace(cublas=fake_libraries.cublas, cusolver=fake_libraries.cusolver)
_modules = {"cupy": fake_cupy, "cupy_backends.cuda.libs": _LIBRARIES}
_USERS = ("kernelops.runtime._cuda", "kernelops.torch._cuda")


def _is_swapped(name):
    needs_cupy = name.startswith(("cupy", "kernelops._gpu.")) or name in _USERS
    return needs_cupy and not name.endswith((".catalog", ".availability"))


@contextmanager
def installed():
    """Put the stand-ins, and a back end that imports them, in place of any real ones."""
    real = {name: sys.modules.pop(name) for name in list(sys.modules) if _is_swapped(name)}
    for name in real:
        vars(kernelops._gpu).pop(name.removeprefix("kernelops._gpu."), None)
    sys.modules.update(_modules)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(availability, "has_driver", lambda: True)
            yield fake_cupy
    finally:
        _modules.update({x: sys.modules.pop(x) for x in list(sys.modules) if _is_swapped(x)})
        for name in _modules:
            vars(kernelops._gpu).pop(name.removeprefix("kernelops._gpu."), None)
        sys.modules.update(real)
