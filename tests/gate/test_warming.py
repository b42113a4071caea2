"""What happens in the first calls, or only in later ones. The toy's own clock gives every time."""

import math

import pytest

from asv_paired.store import links

# A batch costs the clock one more tick, as timeit's own loop costs a real one.
SUITE = """
import toy

def clock():
    toy.now += 1
    return toy.now

def time_call(): toy.work()
time_call.timer = clock
"""
LAZY = """
import time
def work(stalls=[0.005] * {}):
    global now
    now += COST
    if stalls:
        now += 5000
        time.sleep(stalls.pop())
"""
LATE = """
import time
def work(start=[]):
    global now
    start += [] if start else [time.perf_counter()]
    now += 1000 * ({} if time.perf_counter() - start[0] < 0.075 else {})
"""


def gate(guest, before, after, status):
    guest.write_suite(SUITE)
    commits = guest.commit(before), guest.commit(after)
    guest.gate("time_call", commits=commits, status=status, in_full=True)
    (case,) = guest.report["cases"]
    return case["verdict"], case["ratio"]


@pytest.mark.parametrize(
    ("stalls", "cost", "verdict"),
    [
        ((0, 1), 1, "unchanged"),
        ((0, 2), 1, "unchanged"),
        ((1, 1), 1.38, "slower"),
        ((1, 0), 1.38, "slower"),
    ],
)
def test_a_slow_first_call_is_no_slowdown_and_hides_none(guest, stalls, cost, verdict):
    before, after = LAZY.format(stalls[0]), LAZY.format(stalls[1]) + f"COST = {cost}"
    found = gate(guest, before, after, status=int(verdict == "slower"))
    assert found == (verdict, pytest.approx(cost, rel=0.03))


@pytest.mark.parametrize(("early", "late", "verdict"), [(1, 3, "slower"), (3, 1, "unchanged")])
def test_what_asvs_own_sample_would_see_counts_in_the_verdict_and_the_link(
    guest, early, late, verdict
):
    found = gate(guest, LATE.format(1, 1), LATE.format(early, late), int(verdict == "slower"))
    assert found == (verdict, pytest.approx(late, rel=0.03))
    (machine,) = guest.path.glob(".asv/results/*/")
    ((link,),) = links.load(machine, []).values()
    (logs,) = link.logs.values()
    assert len(logs) >= 3
    assert [math.exp(log) for log in logs] == pytest.approx([late] * len(logs), rel=0.03)
