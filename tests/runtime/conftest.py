import faulthandler
import os
import threading
from contextlib import ExitStack

import pytest

from kernelops.runtime import Device

from ..gpu.devices import GPUS, opened


@pytest.fixture(autouse=True)
def _a_deadlock_ends_the_run():
    seconds = 600 if "TSAN_OPTIONS" in os.environ else 120
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(params=["cpu", *GPUS])
def name(request):
    if request.param == "cpu":
        yield "cpu"
    else:
        with opened(request.param):
            yield "gpu"


@pytest.fixture
def device(name):
    with Device(name) as opened_device:
        yield opened_device


@pytest.fixture
def cpu():
    with Device("cpu") as opened_device:
        yield opened_device


@pytest.fixture
def hold():
    """hold(stream) keeps a CPU stream busy until the function that it returns is called."""
    with ExitStack() as stack:

        def hold(stream):
            gate = threading.Event()
            stream.submit(gate.wait, 30)
            stack.callback(gate.set)
            return gate.set

        yield hold
