"""Our futures work wherever the standard ones do."""

import asyncio
import concurrent.futures as standard
import threading

import pytest

from kernelops.runtime import Device


def test_wait_and_as_completed_beside_standard_futures(cpu, hold):
    release = hold(cpu.compute)
    ours = [cpu.compute.submit(int), cpu.events.then_execute(cpu.compute, lambda: 1 / 0)]
    theirs = standard.Future()
    assert type(ours[0]).__mro__[1] is standard.Future
    assert isinstance(ours[0], standard.Future)
    assert "running" in repr(ours[0])
    assert (ours[0].cancel(), ours[0].done()) == (False, False)
    with pytest.raises(TimeoutError):
        ours[0].result(0.01)
    threading.Timer(0.02, release).start()
    assert standard.wait([*ours, theirs], return_when=standard.FIRST_EXCEPTION).done == set(ours)
    completed = standard.as_completed([theirs, *ours])
    assert {next(completed), next(completed)} == set(ours)
    theirs.set_result(0)
    assert list(completed) == [theirs]
    assert isinstance(ours[1].exception(), ZeroDivisionError)


def test_done_callbacks_run_once_even_after_one_that_raises(cpu, hold, caplog):
    release, seen = hold(cpu.compute), []
    future = cpu.compute.submit(int)
    future.add_done_callback(lambda _: 1 / 0)
    future.add_done_callback(seen.append)
    release()
    cpu.compute.synchronize()
    future.add_done_callback(seen.append)
    assert seen == [future] * 2
    assert "ZeroDivisionError" in caplog.text


def test_asyncio(device):
    async def main():
        return await asyncio.wrap_future(device.events.then_execute(device.compute, lambda: 7))

    assert asyncio.run(main()) == 7


def test_a_wait_that_races_with_the_finish_misses_nothing(cpu):
    for number in range(2000):
        futures = [cpu.compute.submit(int, number), cpu.events.then_execute(cpu.compute, int)]
        assert not standard.wait(futures, timeout=30).not_done
        assert set(standard.as_completed(futures, timeout=30)) == set(futures)


def test_a_failed_callback_whose_future_is_dropped_warns():
    with pytest.warns(RuntimeWarning, match="a callback failed.*ZeroDivision"), Device() as device:
        device.events.then_execute(device.compute, lambda: 1 / 0)
