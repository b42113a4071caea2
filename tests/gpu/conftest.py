import pytest

from .devices import GPUS, opened


@pytest.fixture(params=GPUS)
def cupy(request):
    with opened(request.param) as module:
        yield module


@pytest.fixture(params=GPUS[:1])
def emulator(request):
    """The stand-in, for tests that read or set its `_state`."""
    with opened(request.param) as module:
        module._state.__init__()
        yield module
        module._state.__init__()
