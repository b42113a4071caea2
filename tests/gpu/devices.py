"""The GPUs that a test can run on: the emulator, and a card."""

import os
import platform
import sys
from contextlib import contextmanager

import pytest

from kernelops._gpu.availability import has_driver

can_emulate = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86-64 Linux"
)
GPUS = [pytest.param("emulated", marks=[pytest.mark.emulated, can_emulate])]
GPUS += [pytest.param("card", marks=pytest.mark.gpu)] * has_driver()


@contextmanager
def opened(name):
    """Yield CuPy, or what stands in for it."""
    if name == "card":
        cupy = pytest.importorskip("cupy")
        if os.environ.get("KERNELOPS_TEST_NO_POOL"):
            cupy.cuda.set_allocator(None)
        yield cupy
        return
    from . import emulator

    with emulator.installed() as cupy:
        yield cupy
