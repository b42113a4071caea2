"""A worker's warm-up, and its place on the cores."""

import os
import threading

import pytest

from asv_paired.measure import worker
from asv_paired.measure.batches import warm_up


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_a_turn_leaves_the_caller_its_core_to_itself(monkeypatch):
    masks, done = {}, threading.Event()
    monkeypatch.setattr(os, "sched_getaffinity", lambda thread: {0, 1, 2})
    monkeypatch.setattr(os, "sched_setaffinity", lambda x, y: masks.setdefault(x, []).append(y))
    (other := threading.Thread(target=done.wait)).start()
    worker._move_to(1, keeps_core=False)
    assert not masks
    worker._move_to(1, keeps_core=True)
    done.set()
    assert masks[0] == [{1}, {0, 1, 2}]
    assert masks[other.native_id] == [{0, 2}]
    assert threading.get_native_id() not in masks


def clocked(seconds_of):
    """A loop whose nth call takes seconds_of(n), and the list of its calls' times."""
    times = []

    def loop(number):
        times.extend(map(seconds_of, range(len(times), len(times) + number)))
        return sum(times[-number:])

    return loop, times


@pytest.mark.parametrize("slow", [{}, {0: 0.005}, {0: 30}, {1: 0.005}, {0: 1, 40: 1}, {2000: 1}])
def test_a_slow_call_neither_ends_the_warm_up_nor_sizes_the_batch(slow):
    loop, times = clocked(lambda call: slow.get(call, 1e-6))
    assert warm_up(loop, 0.004) == pytest.approx(1e-6)
    assert 4000 <= len(times) <= 5500


def test_a_busy_machine_makes_as_many_calls_as_a_quiet_one():
    loop, times = clocked(lambda call: 75e-6 + 0.003 * (call % 40 == 39))
    assert warm_up(loop, 0.1) == pytest.approx(75e-6)
    assert len(times) >= 0.1 / 75e-6


def test_calls_that_become_far_slower_do_not_get_a_vast_batch():
    loop, times = clocked(lambda call: 1e-3 if call > 5 else 1e-7)
    assert warm_up(loop, 0.004) > 1e-4
    assert sum(times) < 0.1


@pytest.mark.parametrize(("expected", "calls"), [(None, 2), (0.5, 1)])
def test_a_long_call_is_not_repeated_in_vain(expected, calls):
    loop, times = clocked(lambda call: 0.5)
    assert (warm_up(loop, 0.004, expected), len(times)) == (0.5, calls)
