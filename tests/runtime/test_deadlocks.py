"""A wait that could never end is an error, whichever thread is the last to block."""

import time

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:a blocking call")


def waits_for_a_stream(device):
    device.d2h.wait_for(device.compute)
    device.d2d.wait_for(device.d2h)
    device.d2d.synchronize()


def waits_for_a_future(device):
    device.d2h.wait_for(device.compute)
    device.d2h.submit(int).result()


def waits_for_a_later_callback(device):
    device.events.then_execute(device.compute, int).result()


@pytest.mark.parametrize("delay", [0, 0.05])
@pytest.mark.parametrize(
    "wait", [waits_for_a_stream, waits_for_a_future, waits_for_a_later_callback]
)
def test_an_operation_waits_for_what_waits_for_it(cpu, wait, delay):
    cpu.d2h.submit(time.sleep, delay)
    with pytest.raises(RuntimeError, match=r"compute cannot wait for .*, which is waiting for it"):
        cpu.compute.submit(wait, cpu).result()
    with pytest.raises(RuntimeError, match="cannot wait"):
        cpu.synchronize()
    assert cpu.d2h.submit(int).result() == 0


def test_two_callbacks_wait_for_each_other(cpu, hold):
    release = hold(cpu.h2d)
    cpu.d2h.wait_for(cpu.h2d)
    first = cpu.events.then_execute(cpu.h2d, lambda: second.result())
    second = cpu.events.then_execute(cpu.d2h, first.result)
    release()
    assert all("cannot wait" in str(future.exception()) for future in (first, second))


def test_a_wait_for_independent_work_is_no_error(cpu):
    def relay():
        return cpu.d2h.submit(lambda: cpu.d2d.submit(int).result()).result()

    assert [cpu.compute.submit(relay).result() for _ in range(500)] == [0] * 500
