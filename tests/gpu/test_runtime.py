"""What only the runtime's CUDA side has. tests/runtime runs on a GPU too."""

import weakref
from contextlib import contextmanager

import numpy as np
import pytest

import kernelops as ko
from kernelops._gpu import availability
from kernelops.runtime import Device


@contextmanager
def busy_gpu(emulator):
    emulator.fake_streams.may_finish.clear()
    try:
        yield
    finally:
        emulator.fake_streams.may_finish.set()


def test_nothing_finishes_or_is_freed_before_the_gpu_has_passed_it(emulator):
    with Device("gpu:1") as device:
        with busy_gpu(emulator):
            x, host, back = device.empty(9, "f"), np.arange(-4, 5, dtype="f"), np.zeros(9, "f")
            device.h2d.copy(x, host)
            device.compute.wait_for(device.h2d)
            device.compute.submit(ko.relu, x, out=x)
            futures = [
                device.compute.copy(back, x),
                device.events.then_execute(device.compute, back.sum),
            ]
            assert (device.name, x.device.id) == ("gpu:1", 1)
            watched = weakref.ref(host)
            del x, host
            assert (device.live_bytes, watched() is None, back.any()) == (36, False, False)
            assert not any(future.done() for future in futures)
        assert futures[1].result() == 10
        device.synchronize()
        assert (device.live_bytes, watched()) == (0, None)


def test_an_error_that_only_the_event_shows(emulator):
    with Device("gpu") as device:
        with busy_gpu(emulator):
            first = device.compute.submit(emulator.fake_streams.enqueue, lambda: 1 / 0)
            futures = [
                first,
                device.compute.submit(int),
                device.events.then_execute(device.compute, int),
            ]
        assert all(isinstance(future.exception(), ZeroDivisionError) for future in futures)
        with pytest.raises(ZeroDivisionError):
            device.compute.synchronize()


def test_ctrl_c_during_a_launch_reaches_the_caller(emulator):
    def interrupted():
        raise KeyboardInterrupt

    with Device("gpu") as device, pytest.raises(KeyboardInterrupt):
        device.compute.submit(interrupted)


def test_copies_that_a_gpu_cannot_make(emulator):
    with Device("gpu:1") as device:
        x, host = device.empty(2), np.ones(4)
        with pytest.raises(ValueError, match="source is on the host, and so must be contiguous"):
            device.h2d.copy(x, host[::2])
        with pytest.raises(TypeError, match="must be an array on gpu:1"):
            device.h2d.copy(host, host)
        with pytest.raises(ValueError, match="source is on GPU 0"):
            device.d2d.copy(x, emulator.empty((2,)))


def test_a_gpu_that_is_not_there(emulator, monkeypatch):
    with pytest.raises(ValueError, match="number of GPUs is 2"):
        Device("gpu:2")
    monkeypatch.setattr(availability, "has_driver", lambda: False)
    with pytest.raises(RuntimeError, match="no NVIDIA driver"):
        Device("gpu")


def test_copies_with_unpinned_memory_keep_their_order_and_block_nobody(emulator):
    with Device("gpu") as device:
        x, y = device.empty(3), device.empty(3)
        source, between, back = np.arange(3.0), np.zeros(3), np.zeros(3)
        emulator._state.waits = 0
        with busy_gpu(emulator):
            for destination, origin in [(x, source), (between, x), (y, between), (back, y)]:
                done = device.compute.copy(destination, origin)
            assert (emulator._state.waits, between.any()) == (0, False)
        done.result()
        assert back.tolist() == [0, 1, 2]


def test_a_device_takes_a_context_on_its_own_gpu_alone(emulator, monkeypatch):
    monkeypatch.setattr(emulator.fake_streams.current, "context", None)
    monkeypatch.setattr(emulator.fake_streams.current, "selected", 0)
    emulator.fake_streams.contexts.clear()
    with Device("gpu:1") as device:
        x = device.empty(3)
        device.h2d.copy(x, np.ones(3)).result()
        assert ko.relu(x).device.id == 1
    assert emulator.fake_streams.contexts == {1}
    assert emulator.cuda.Device().id == 0
    ko.segment_sum(x, [0, 0, 0])  # CuPy selects the GPU to read the outcome of the check.
    assert emulator.cuda.Device().id == 0
