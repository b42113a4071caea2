import functools

import numpy as np
import pytest
import threadpoolctl

import kernelops
from kernelops._cpu import blas, native

from ..gpu.devices import GPUS, opened
from ..gpu.mirror import mirrored

ISAS = native.available_isas()
NATIVE_ISAS = [isa for isa in ISAS if isa != "numpy"]
BACKENDS = [(isa, 3) for isa in NATIVE_ISAS] + [(isa, 1) for isa in (*NATIVE_ISAS[:1], "numpy")]


def _marked(value, isa, **options):
    return pytest.param(value, marks=[pytest.mark.fallback] * (isa == "numpy"), **options)


_thread_pools = functools.cache(threadpoolctl.ThreadpoolController)


def _references_on_one_thread():
    """BLAS's threads wait for each other by spinning, which wastes a core that is shared."""
    return _thread_pools().select(user_api="blas").limit(limits=1)


def _running_on(isa, threads):
    previous = native.isa
    native.select(isa)
    with (
        kernelops.num_threads(threads),
        _references_on_one_thread(),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(blas, "_library", lambda: None)  # Our own kernels are under test.
        yield isa
    native.select(previous)


def _running_on_gpu(name):
    with opened(name) as cupy, mirrored(cupy), _references_on_one_thread():
        yield name


@pytest.fixture(params=[*(_marked(x, x[0], id=f"{x[0]}-{x[1]}") for x in BACKENDS), *GPUS])
def backend(request):
    """Every ISA with several threads, the best with one, the NumPy fallback, and each GPU."""
    on_cpu = request.param in BACKENDS
    yield from _running_on(*request.param) if on_cpu else _running_on_gpu(request.param)


@pytest.fixture(params=[*(_marked(x, x) for x in ISAS), *GPUS])
def isa(request):
    """The same with one thread count, for tests whose work is too small or too slow to repeat."""
    on_cpu = request.param in ISAS
    yield from _running_on(request.param, 3) if on_cpu else _running_on_gpu(request.param)


@pytest.fixture(params=[*NATIVE_ISAS, *GPUS])
def tuned(request):
    """Wherever there are kernels of our own."""
    on_cpu = request.param in ISAS
    yield from _running_on(request.param, 3) if on_cpu else _running_on_gpu(request.param)


@pytest.fixture(params=[_marked(x, x) for x in ISAS])
def cpu_isa(request):
    yield from _running_on(request.param, 3)


@pytest.fixture(params=NATIVE_ISAS)
def native_isa(request):
    yield from _running_on(request.param, 3)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
