"""The event manager."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from kernelops.runtime import Device, EventManager, warn_if_in_callback


def sizes(events):
    return events.queue_size, events.free_size


def test_events_are_pooled_under_manual_polling(device):
    events, ran = device.events, []
    assert (sizes(events), events.poll_events()) == ((0, 0), 0)
    events.stop_polling()
    for turn in range(2):
        futures = [events.then_execute(device.compute, partial(ran.append, i)) for i in range(5)]
        assert (sizes(events), len(ran)) == ((5, 0), 5 * turn)
        assert events.poll_events() == 5
        assert sizes(events) == (0, 5)
        futures[-1].result()
    future = events.then_execute(device.compute, threading.get_ident)
    with pytest.raises(TimeoutError):
        future.result(0.02)
    events.start_polling()
    assert future.result() != threading.get_ident()
    assert ran == [*range(5)] * 2


def test_polling_stops_at_unfinished_work(cpu, hold):
    cpu.events.stop_polling()
    cpu.events.then_execute(cpu.compute, int)
    release = hold(cpu.compute)
    cpu.events.then_execute(cpu.compute, int)
    assert (cpu.events.poll_events(), cpu.events.queue_size) == (1, 1)
    release()
    cpu.compute.synchronize()
    assert cpu.events.poll_events() == 1


def test_a_slow_stream_or_callback_holds_up_no_other_stream(cpu, hold):
    release, gate = hold(cpu.h2d), threading.Event()
    slow = [cpu.events.then_execute(cpu.h2d, int), cpu.events.then_execute(cpu.d2h, gate.wait)]
    assert cpu.events.then_execute(cpu.compute, lambda: 7).result() == 7
    assert not any(future.done() for future in slow)
    release()
    gate.set()


def test_an_exception_goes_to_its_future_and_later_callbacks_run(device):
    failed = device.events.then_execute(device.compute, lambda: 1 / 0)
    assert device.events.then_execute(device.compute, int).result() == 0
    assert isinstance(failed.exception(), ZeroDivisionError)
    device.compute.synchronize()


def test_warn_if_in_callback(device):
    calls = []
    probe = partial(warn_if_in_callback, lambda: calls.append(1))
    probe()
    warn_if_in_callback()
    device.compute.submit(probe).result()
    assert calls == []
    device.events.then_execute(device.compute, probe).result()
    assert calls == [1]
    for blocking in (warn_if_in_callback, device.compute.synchronize, device.synchronize):
        with pytest.warns(RuntimeWarning, match="inside a callback"):
            device.events.then_execute(device.compute, blocking).result()


@pytest.mark.filterwarnings("ignore:a blocking call")
def test_a_callback_that_would_wait_for_itself_gets_an_error(device):
    then = partial(device.events.then_execute, device.compute)
    for callback in (lambda: then(int).result(), device.close, device.events.close):
        assert isinstance(then(callback).exception(), RuntimeError)


@pytest.mark.parametrize("cap", [0, 1])
@pytest.mark.parametrize("polling", [True, False])
def test_close_drains_a_chain_of_callbacks_across_streams(name, cap, polling):
    ran = []

    def step(left):
        stream = (device.h2d, device.compute, device.d2h)[left % 3]
        stream.submit(ran.append, left)
        if left:
            device.events.then_execute(stream, partial(step, left - 1))

    with Device(name, pending_cap=cap) as device:
        if not polling:
            device.events.stop_polling()
        step(200)
    assert ran == [*range(200, -1, -1)]
    for late in (partial(step, 0), partial(device.empty, 1), device.compute.synchronize):
        with pytest.raises(RuntimeError, match="Device is closed"):
            late()
    device.close()


def test_a_manager_of_its_own(cpu, hold):
    with EventManager() as events:
        assert sizes(events) == (0, 0)
        threading.Timer(0.02, hold(cpu.compute)).start()
        future = events.then_execute(cpu.compute, int)
    assert future.done()
    with pytest.raises(RuntimeError, match="EventManager is closed"):
        events.then_execute(cpu.compute, int)


@pytest.mark.parametrize("cap", [0, 3])
def test_work_that_races_with_close_is_run_or_refused(cap):
    def produce(device, queue):
        futures = []
        with pytest.raises(RuntimeError, match="closed"):  # noqa: PT012
            while True:
                futures.append(queue(int))
        return futures

    for _ in range(10):
        with ThreadPoolExecutor(4) as pool:
            with Device(pending_cap=cap) as device:
                queues = [device.h2d.submit, partial(device.events.then_execute, device.h2d)] * 2
                producers = [pool.submit(produce, device, queue) for queue in queues]
            assert all(future.done() for one in producers for future in one.result())


def test_close_ends_after_a_callback_was_refused_at_the_last_moment():
    """The producer has passed the check for a closed device when the threads end."""
    device = Device()
    device.events.then_execute(device.h2d, int).result()
    lifecycle = device._lifecycle

    def late_check():
        lifecycle.is_stopped = True
        for worker in lifecycle.workers():
            worker.stop()
            worker.join()

    lifecycle.is_open, lifecycle.check = False, late_check
    with pytest.raises(RuntimeError, match="closed"):
        device.events.then_execute(device.h2d, int)
    device.close()


def test_a_million_callbacks_from_32_threads(cpu):
    logs = [[] for _ in range(32)]

    def produce(log):
        for number in range(1_000_000 // 32):
            future = cpu.events.then_execute(cpu.compute, partial(log.append, number))
            if number % 1000 == 0:
                cpu.compute.submit(int)
                future.result()

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(produce, logs))
    cpu.close()
    assert logs == [[*range(1_000_000 // 32)]] * 32
