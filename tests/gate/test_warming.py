"""What happens in the first calls, or only in later ones. The toy's own clock gives every time."""

import math

import pytest

from asv_paired.store import links

from .project import Project

# A batch costs the clock one more tick, as timeit's own loop costs a real one.
SUITE = """
import toy

def clock():
    toy.now += 1
    return toy.now

def time_call(name): getattr(toy, name)()
time_call.timer, time_call.params = clock, {}
"""
LAZY = """(stalls=[0.005] * {}):
    global now
    now += {}
    if stalls:
        now += 5000
        time.sleep(stalls.pop())
"""
LATE = """(start=[]):
    global now
    start += [] if start else [time.perf_counter()]
    now += 1000 * ({} if time.perf_counter() - start[0] < 0.075 else {})
"""
# By the verdict and the case: the function on the base and on the head, and the true ratio.
CASES = {
    "unchanged": {
        "one_stall": (LAZY.format(0, 1), LAZY.format(1, 1), 1),
        "two_stalls": (LAZY.format(0, 1), LAZY.format(2, 1), 1),
        "late": (LATE.format(1, 1), LATE.format(3, 1), 1),
    },
    "slower": {
        "both_stall": (LAZY.format(1, 1), LAZY.format(1, 1.38), 1.38),
        "base_stalls": (LAZY.format(1, 1), LAZY.format(0, 1.38), 1.38),
        "late": (LATE.format(1, 1), LATE.format(1, 3), 3),
    },
}


@pytest.fixture(scope="module", params=CASES)
def judged(request, tmp_path_factory):
    """The cases of one verdict, after one gate. They are too few to be judged as a group."""
    guest = Project.create_guest(tmp_path_factory.mktemp("warming") / "project")
    guest.verdict, guest.cases = request.param, CASES[request.param]
    guest.write_suite(SUITE.format([*guest.cases]))
    for side in (0, 1):
        guest.commit("import time\n" + "".join(f"def {x}{y[side]}" for x, y in guest.cases.items()))
    guest.gate("time_call", commits=["HEAD"], status=int(guest.verdict == "slower"), in_full=True)
    return guest


def assert_right(judged, name):
    (case,) = (x for x in judged.report["cases"] if x["label"] == f"time_call({name})")
    truth = pytest.approx(judged.cases[name][2], rel=0.03)
    assert (case["verdict"], case["ratio"]) == (judged.verdict, truth)


def test_a_slow_first_call_is_no_slowdown_and_hides_none(judged):
    for name in judged.cases.keys() - {"late"}:
        assert_right(judged, name)


def test_what_asvs_own_sample_would_see_counts_in_the_verdict_and_the_link(judged):
    assert_right(judged, "late")
    (machine,) = judged.path.glob(".asv/results/*/")
    ((link,),) = links.load(machine, []).values()
    (logs,) = (y for (_, _, point), y in link.logs.items() if point == ("late",))
    assert len(logs) >= 3
    late = judged.cases["late"][2]
    assert [math.exp(log) for log in logs] == pytest.approx([late] * len(logs), rel=0.03)
