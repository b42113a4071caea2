"""The detector, on made-up branches in real noise."""

import pytest

from .world import World


def summary(world):
    return [(x.start, x.end, x.group or x.members[0].track.case.label) for x in world.changes()]


def slowed(family, ratio_at):
    return lambda commit, case: ratio_at(commit) if case.family == family else 1


def test_harmless_commits_report_nothing():
    for seed in range(3):
        assert not summary(World(seed, families=(8, 9, 22, 116)).measure(*range(7)))


def test_a_family_that_is_7_percent_slower_is_reported_at_once_and_alone():
    truth = slowed("f0", lambda commit: 1.07 if commit > 5 else 1)
    found = [summary(World(seed, truth).measure(*range(7))) for seed in range(10)]
    assert found.count([(5, 6, "f0")]) >= 9


def test_a_case_that_is_15_percent_slower_is_found_9_times_in_10():
    def truth(commit, case):
        return 1.15 if commit > 4 and case.index % 10 == 0 else 1

    world = World(0, truth, families=(300,)).measure(*range(6))
    found = {(x.start, x.end, x.members[0].track.case.index % 10, x.group) for x in world.changes()}
    assert found == {(4, 5, 0, "")}
    assert len(world.changes()) >= 27


@pytest.mark.parametrize("commits", [13, 18])
def test_2_percent_at_each_of_eight_commits_is_one_creep(commits):
    truth = slowed("f1", lambda commit: 1.02 ** min(max(commit - 4, 0), 8))
    for seed in range(3):
        (change,) = World(seed, truth, families=(4, 9)).measure(*range(commits)).changes()
        assert (change.is_creep, change.group) == (True, "f1")
        assert (change.start, change.end) == pytest.approx((4, 12), abs=1)
        assert change.size == pytest.approx(0.158, abs=0.03)


def test_a_single_case_can_creep_too():
    world = World(0, slowed("f0", lambda commit: 1.005 ** max(commit - 10, 0)), families=(1,))
    (change,) = world.measure(*range(70)).changes()
    assert (change.is_creep, change.group) == (True, "")
    assert change.size == pytest.approx(0.3, abs=0.05)


def test_two_steps_of_a_family_in_a_row_are_both_reported():
    truth = slowed("f0", lambda commit: [1, 1, 1, 2, 3, 3, 3][commit])
    assert summary(World(0, truth, families=(8,)).measure(*range(7))) == [
        (2, 3, "f0"),
        (3, 4, "f0"),
    ]


@pytest.mark.parametrize(
    ("times", "start"),
    [
        ([1, 1, 1, 1.3, 1.3, 1.3, 1, 1, 1.3, 1.3], 7),
        ([8, 8, 4, 4, 2, 2, 1, 1, 1, 1, 1.5, 1.5], 9),
        ([1, 0.8, 0.8, 0.6, 0.62, 0.4, 0.3, 0.31, 0.25, 0.25, 0.2, 0.26], 10),
        ([1, 1, 2, 2] * 5, 17),
    ],
)
def test_many_real_steps_are_not_taken_for_noise(times, start):
    world = World(0, slowed("f0", times.__getitem__), families=(8, 4)).measure(*range(len(times)))
    still_open = [x for x in world.changes() if any(y.is_open for y in x.members)]
    assert [(x.start, x.end, x.group) for x in still_open] == [(start, start + 1, "f0")]


def test_a_loss_that_is_won_back_is_recovered():
    truth = slowed("f0", lambda commit: [1, 1, 2, 1, 1, 1.5, 1.5][commit])
    changes = World(0, truth, families=(8,)).measure(*range(7)).changes()
    states = [
        (x.end, {y.is_recovered for y in x.members}, {y.is_open for y in x.members})
        for x in changes
    ]
    assert states == [(2, {True}, {False}), (3, {False}, {False}), (5, {False}, {True})]


@pytest.mark.parametrize("commits", [2, 3, 30])
def test_results_without_links_raise_only_a_gross_change(commits):
    for ratio, expected in ((1, set()), (4, {(commits - 2, commits - 1, "f0")})):
        truth = slowed("f0", lambda commit, ratio=ratio: ratio if commit == commits - 1 else 1)
        world = World(commits, truth, families=(8, 22, 116))
        for number in range(commits):
            world.store(number)
        found = [(x.start, x.end, y.track.case.family) for x in world.changes() for y in x.members]
        # One value says little of a case whose runs differ twofold, so that one may wait.
        assert (set(found), len(found) >= 7) == (expected, bool(expected))


def test_other_units_need_no_links_and_may_pass_through_zero():
    values = {0: [100, 100, 120, 120], 1: [0, 0, 0, 3], 2: [-5, -10, -10, -10]}
    world = World(0, lambda commit, case: values[case.index][commit], (3,), unit="bytes")
    members = [
        (x.end, y.before, y.after, y.is_open)
        for x in world.measure(*range(4)).changes()
        for y in x.members
    ]
    assert not world.links
    assert members == [
        pytest.approx(x) for x in [(1, -5, -10, False), (2, 100, 120, True), (3, 0, 3, True)]
    ]
