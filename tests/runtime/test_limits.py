"""memory_limit and pending_cap."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from benchmarks.suite.events import MEMORY_LIMIT, AddChain
from benchmarks.suite.harness.programs import run_producers
from kernelops.runtime import Device


def test_live_and_peak_bytes_follow_arrays_and_their_views(device):
    x, y = device.empty(100, "f"), device.empty((5, 5), "d")[1:][1:]
    device.pinned_empty(1000, "f")
    assert (device.live_bytes, device.peak_bytes) == (600, 600)
    device.compute.submit(len, x)
    del x
    device.compute.synchronize()
    assert device.live_bytes == 200
    del y
    assert (device.live_bytes, device.peak_bytes) == (0, 600)


@pytest.mark.parametrize("holder", ["operation", "callback"])
def test_an_allocation_waits_for_pending_work(hold, holder):
    with Device(memory_limit=1000) as device:
        threading.Timer(0.2, hold(device.compute)).start()
        then = partial(device.events.then_execute, device.compute)
        (then if holder == "callback" else device.compute.submit)(partial(len, device.empty(100)))
        assert device.empty(100).nbytes == device.peak_bytes == 800


def test_an_allocation_that_nothing_can_make_room_for(name):
    with Device(name, memory_limit=1000) as device:
        held = device.empty(100)
        device.compute.submit(len, held)
        with pytest.raises(MemoryError, match=r"400 bytes: 800 of memory_limit=1000 .* no pending"):
            device.empty(50)
        with pytest.raises(MemoryError, match="never fit"):
            device.empty(200)
        with pytest.raises(MemoryError, match="cannot wait"):
            device.events.then_execute(device.compute, partial(device.empty, 50)).result()
        cycle = [held]
        cycle.append(cycle)
        del held, cycle
        assert device.empty(125).nbytes == 1000


@pytest.mark.parametrize("kind", ["operation", "callback"])
def test_queueing_blocks_at_the_cap(hold, kind):
    with Device(pending_cap=2) as device, ThreadPoolExecutor(1) as pool:
        then = partial(device.events.then_execute, device.h2d)
        queue, release = then if kind == "callback" else device.h2d.submit, hold(device.h2d)
        queue(int)
        third = pool.submit(queue, int)
        with pytest.raises(TimeoutError):
            third.result(0.05)
        release()
        assert third.result().result() == 0


def test_a_callback_passes_the_cap(name):
    with Device(name, pending_cap=1) as device:
        then = partial(device.events.then_execute, device.compute)
        futures = then(lambda: [queue(int) for queue in [then, device.h2d.submit] * 5]).result()
        assert [future.result() for future in futures] == [0] * 10


def test_the_cap_bounds_the_queue_under_many_producers():
    with Device(pending_cap=50) as device, ThreadPoolExecutor(8) as pool:
        events, longest = device.events, []

        def produce(_):
            for _ in range(3000):
                events.then_execute(device.compute, lambda: longest.append(events.queue_size))

        list(pool.map(produce, range(8)))
    assert len(longest) == 24_000
    assert max(longest) < 50
    assert events.free_size <= 50


def test_the_long_chain_keeps_to_its_limit_from_eight_threads(name):
    scale = 1 if name == "cpu" else 256  # The emulator is slow.
    with Device(name, memory_limit=MEMORY_LIMIT // scale) as device:
        run_producers(AddChain(device, (1 << 20) // scale, 100, True), threads=8, count=2)
    assert device.peak_bytes <= MEMORY_LIMIT // scale
