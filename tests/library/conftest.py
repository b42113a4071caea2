import numpy as np
import pytest

import kernelops
from kernelops._cpu import blas, native

ISAS = native.available_isas()
NATIVE_ISAS = [isa for isa in ISAS if isa != "numpy"]
BACKENDS = [(isa, threads) for isa in NATIVE_ISAS for threads in (1, 3)] + [("numpy", 1)]


def _running_on(isa, threads):
    previous = native.isa
    native.select(isa)
    with kernelops.num_threads(threads), pytest.MonkeyPatch.context() as patch:
        patch.setattr(blas, "_library", lambda: None)  # Our own kernels are under test.
        yield isa
    native.select(previous)


@pytest.fixture(params=BACKENDS, ids=lambda param: f"{param[0]}-{param[1]}")
def backend(request):
    """Every ISA with one and with several threads, and the NumPy fallback."""
    yield from _running_on(*request.param)


@pytest.fixture(params=ISAS)
def isa(request):
    """Every ISA and the fallback, for tests whose work is too small or too slow to repeat."""
    yield from _running_on(request.param, 3)


@pytest.fixture(params=NATIVE_ISAS)
def native_isa(request):
    yield from _running_on(request.param, 3)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
