"""Order, copies and faults, on both devices."""

import threading
import time
import weakref

import numpy as np
import pytest

import kernelops as ko
from kernelops.runtime import Device


def fail():
    raise KeyError("planted")


def test_a_pipeline(device):
    host, back = device.pinned_empty(1024, "float32"), device.pinned_empty(1024, "float32")
    x, y = device.empty(1024, "float32"), device.empty((2048,), "float32")[::2]
    host[:] = np.arange(1024) - 500
    device.h2d.copy(x, host)
    device.compute.wait_for(device.h2d)
    future = device.compute.submit(ko.relu, x, out=x)
    device.d2d.wait_for(device.compute)
    device.d2d.copy(y, x)
    device.d2h.wait_for(device.d2d)
    device.d2h.copy(back, y)
    assert device.events.then_execute(device.d2h, back.sum).result() == np.maximum(host, 0).sum()
    assert future.result() is x


def test_a_strided_destination_and_an_overlap(device):
    x, back = device.empty(8, "int32"), np.empty(3, "int32")
    device.h2d.copy(x[::2], np.arange(4, dtype="int32"))
    device.h2d.copy(x[2::2], x[:6:2])
    device.h2d.copy(back, x[2::2]).result()
    assert back.tolist() == [0, 1, 2]


def test_cpu_streams_overlap_and_wait_for_does_not_block(cpu, hold):
    release, log = hold(cpu.h2d), []
    cpu.h2d.submit(log.append, "first")
    cpu.compute.wait_for(cpu.h2d)
    cpu.compute.submit(log.append, "second")
    later = hold(cpu.h2d)  # It came after the wait, and so holds up nothing.
    cpu.d2h.submit(log.append, "meanwhile").result()
    release()
    cpu.compute.synchronize()
    later()
    assert log == ["meanwhile", "first", "second"]


def test_a_failure_fails_what_depends_on_it_until_it_is_raised(device):
    ran, events = [], device.events
    before = events.then_execute(device.h2d, int)
    futures = [device.h2d.submit(fail), device.h2d.submit(ran.append, 1)]
    device.compute.wait_for(device.h2d)
    futures.append(device.compute.submit(ran.append, 2))
    futures.append(events.then_execute(device.compute, lambda: ran.append(3)))
    assert (before.result(), device.d2h.submit(int).result()) == (0, 0)
    assert all(isinstance(future.exception(), KeyError) for future in futures)
    for stream in (device.compute, device.h2d):
        with pytest.raises(KeyError, match="planted"):
            stream.synchronize()
        stream.synchronize()
        assert events.then_execute(stream, int).result() == stream.submit(int).result() == 0
    assert ran == []


def test_the_device_synchronizes_every_stream(device):
    device.h2d.submit(fail)
    last = device.d2d.submit(time.sleep, 0.01)
    with pytest.raises(KeyError):
        device.synchronize()
    assert last.done()


def test_the_block_raises_a_failure_that_nobody_saw(name):
    with pytest.raises(KeyError, match="planted"), Device(name) as device:
        device.compute.submit(fail)
    device.close()
    with Device(name) as device:
        assert device.compute.submit(fail).exception()


def copy_on(stream, device):
    return stream.copy(device.empty(2), np.ones(2))


def copy_on_another_stream(stream, device):
    device.d2h.wait_for(stream)
    return copy_on(device.d2h, device)


def call_back(stream, device):
    return device.events.then_execute(stream, int)


@pytest.mark.parametrize("later", [copy_on, copy_on_another_stream, call_back])
def test_closing_raises_a_failure_that_has_cost_work_even_if_it_was_read(name, later):
    def program(device):
        assert device.compute.submit(fail).exception()
        assert later(device.compute, device).exception()

    with pytest.raises(KeyError, match="planted"), Device(name) as device:
        program(device)
    program(device := Device(name))
    with pytest.raises(KeyError, match="planted"):
        device.close()
    with Device(name) as device:
        program(device)
        with pytest.raises(KeyError, match="planted"):
            device.synchronize()


@pytest.mark.parametrize("end", ["synchronize", "close"])
def test_the_first_error_is_raised_and_carries_the_others(device, end):
    device.d2h.submit(fail)
    device.h2d.submit(int, "second")
    device.compute.wait_for(device.h2d)
    with pytest.raises(KeyError, match="planted") as raised:
        getattr(device, end)()
    (note,) = raised.value.__notes__
    assert note.endswith("ValueError: invalid literal for int() with base 10: 'second'")


def test_the_blocks_own_error_carries_those_of_the_streams(name):
    def program(device):
        device.compute.submit(fail)
        raise OSError

    with pytest.raises(OSError, match="KeyError: 'planted'"), Device(name) as device:
        program(device)


def test_system_exit_in_an_operation_ends_no_thread(device):
    def leave():
        raise SystemExit

    assert isinstance(device.compute.submit(leave).exception(), SystemExit)
    with pytest.raises(SystemExit):
        device.compute.synchronize()
    assert device.compute.submit(int).result() == 0


@pytest.mark.parametrize("operation", [len, lambda x: fail()], ids=["succeeds", "fails"])
def test_an_array_lives_until_the_stream_has_passed_it_and_no_longer(cpu, hold, operation):
    release, x = hold(cpu.compute), np.ones(3)
    watched, future = weakref.ref(x), cpu.compute.submit(operation, x)
    del x
    assert watched() is not None
    release()
    future.exception()
    assert watched() is None


def test_an_operation_cannot_wait_for_itself(cpu):
    with pytest.raises(RuntimeError, match="its own stream"):
        cpu.compute.submit(cpu.compute.synchronize).result()
    with pytest.raises(RuntimeError, match="only finish after"):
        cpu.d2h.submit(lambda: cpu.d2h.submit(int).result()).result()
    with pytest.raises(RuntimeError, match="its own stream"):
        cpu.synchronize()


def test_no_thread_outlives_its_device(name):
    before = set(threading.enumerate())
    with Device(name):
        assert set(threading.enumerate()) > before
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d, x: d.h2d.copy(x, np.ones(3, "f")), ValueError, r"shape \(2,\), but source"),
        (lambda d, x: d.h2d.copy(x, np.ones(2, "d")), TypeError, "dtype float32, but source"),
        (lambda d, x: d.h2d.copy(x, [1, 2]), TypeError, "source must be an array"),
        (lambda d, x: d.d2h.copy(np.frombuffer(bytes(8), "f"), x), ValueError, "read-only"),
        (lambda d, x: d.compute.submit(x), TypeError, "fn must be callable"),
        (lambda d, x: d.compute.wait_for("h2d"), TypeError, "other must be a Stream"),
        (lambda d, x: d.events.then_execute(d, int), TypeError, "stream must be a Stream"),
        (lambda d, x: d.events.then_execute(d.h2d, 1), TypeError, "callback must be callable"),
        (lambda d, x: d.empty(-1), ValueError, "shape must be at least 0"),
        (lambda d, x: d.empty(1, object), TypeError, "dtype must be numeric"),
        (lambda d, x: d.empty((2**40, 2**40)), MemoryError, "shape"),
        (lambda d, x: Device("tpu"), ValueError, "name must be"),
        (lambda d, x: Device(memory_limit=1.5), TypeError, "memory_limit must be an integer"),
        (lambda d, x: Device(pending_cap=-1), ValueError, "pending_cap must be at least 0"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(device, device.empty(2, "f"))
    assert device.peak_bytes == 8


def test_a_stream_of_another_device(cpu):
    with Device("cpu") as other, pytest.raises(ValueError, match="another Device"):
        cpu.compute.wait_for(other.compute)
