"""Steps in the stored times that the links do not explain."""

import math
import random

import pytest

from asv_paired.store import upgrades
from asv_paired.store.links import RUN, Link

from .test_unlinked import on_hosted_runners, stairs
from .world import World


def toydep(*versions, **more):
    return [{"packages": {"toydep": str(version)}, **more} for version in versions]


def linked(stored, notes=None, code=None, is_same_build=False, unlinked=()):
    """One case, each commit linked to the first. Without `code`, the links show no change."""
    world = World(0, families=(1,))
    (case,) = world.cases
    for number, value in enumerate(stored):
        world.store_as(number, [float(value)])
        if notes:
            run = {"tools": {}, "benchmarks": {case.name: {"cases": {}}}} | notes[number]
            world.results[number].runs += upgrades.runs([run], {case.name: [case.point]}, None)
        if number and number not in unlinked:
            logs = [math.log(code[number] if code else 1) + x for x in (-0.01, 0, 0.01)]
            digests = ("0", "0" if is_same_build else str(number))
            world.links.append(Link("0", str(number), digests, RUN, {case.identity: logs}))
    return world


def found(world):
    """For each change: its commit, its ratio, its state, and whether it is of the surroundings."""
    members = ((x, y) for x in world.changes() for y in x.members)
    return [(x.end, round(math.exp(y.size), 1), y.state, x.is_of_surroundings) for x, y in members]


def line(world):
    return world.series().tracks[0].outcomes


@pytest.mark.parametrize("is_same_build", [False, True])
@pytest.mark.parametrize(
    "notes",
    [
        toydep(1, 1, 1, 2, 2, 2),
        [{"build": x} for x in "aaabbb"],
        [{"tools": {"Compiler": x}} for x in "aaabbb"],
    ],
)
def test_a_step_with_other_tools_is_drawn_and_open(notes, is_same_build):
    world = linked([1.2, 1.25, 1.15, 2.3, 2.2, 2.4], notes, is_same_build=is_same_build)
    assert found(world) == [(3, 1.9, "open", True)]
    assert line(world) == pytest.approx(stairs(3, 1.2, 2.3))


@pytest.mark.parametrize(
    ("notes", "needed"),
    [
        (toydep(*[1] * 20, *[2] * 30), 3),
        (toydep(*[1] * 50), 20),
        ([{}] * 20 + toydep(*[2] * 30), 20),  # The older notes have no packages.
        (toydep(*[1] * 20, processor="A") + toydep(*[2] * 30, processor="B"), 30),
    ],
)
def test_a_step_is_drawn_before_it_has_lasted_long_enough_for_an_alarm(notes, needed):
    for count, state in ((needed - 1, "unconfirmed"), (needed, "open")):
        world = linked(stored := stairs(20, 1) + stairs(count, 2), notes)
        assert found(world) == [(20, 2, state, True)]
        assert line(world) == pytest.approx(stored)


def test_a_small_step_with_no_known_cause_is_noise_until_it_has_stayed():
    assert found(linked(stairs(11, 1, 1.3))) == []
    assert found(linked(stairs(12, 1, 1.3))) == [(12, 1.3, "unconfirmed", True)]


def test_the_notes_place_a_step_whose_first_value_is_noisy():
    world = linked([1, 1, 1, 1, 1.5, 3, 3, 3, 3], toydep(*[1] * 4, *[2] * 5))
    assert found(world) == [(4, 3, "open", True)]


def test_a_slow_run_just_before_the_step_leaves_a_doubt_and_no_all_clear():
    """These are real times, in milliseconds, from a busy machine."""
    world = linked([0.725, 0.732, 1.322, 1.440, 1.414, 1.366], toydep(1, 1, 1, 2, 2, 2))
    assert found(world) == [(3, 1.9, "unconfirmed", True)]
    world = linked([0.725, 0.732, 1.322, *[1.440, 1.414, 1.366] * 7], toydep(1, 1, 1, *[2] * 21))
    assert found(world) == [(3, 1.9, "open", True)]


def test_the_code_and_its_surroundings_each_answer_for_their_part():
    world = linked(stairs(3, 1, 6, 9), toydep(*stairs(3, 1, 2, 2)), code=stairs(3, 1, 3, 4.5))
    assert found(world) == [(3, 3, "open", False), (3, 2, "open", True), (6, 1.5, "open", False)]
    ends = [(y.before, y.after) for x in world.changes() for y in x.members]
    assert ends == [pytest.approx(x) for x in [(1, 3), (3, 6), (6, 9)]]


def test_faster_tools_repair_their_own_loss_and_none_of_the_code():
    notes = toydep(*stairs(4, 1, 2, 3))
    assert found(linked(stairs(4, 1, 2, 1), notes))[0] == (4, 2, "recovered", True)
    assert found(linked(stairs(4, 1, 2, 1), notes, stairs(4, 1, 2, 2)))[0] == (4, 2, "open", False)


def test_a_further_step_does_not_keep_the_first_from_being_confirmed():
    world = linked(stairs(20, 1) + stairs(12, 2, 4))
    assert found(world) == [(20, 2, "open", True), (32, 2, "unconfirmed", True)]


def test_an_unlinked_commit_at_the_step_does_not_double_the_alarm():
    world = linked(stairs(4, 1, 2), toydep(*stairs(4, 1, 2)), unlinked={4})
    assert found(world) == [(5, 2, "open", True)]


@pytest.mark.parametrize("count", [6, 12, 30, 100])
def test_a_mix_of_hosted_runners_raises_no_alarm(count):
    for seed in range(40):
        assert "open" not in [x[2] for x in found(linked(on_hosted_runners(seed, count)))]


@pytest.mark.parametrize("count", [6, 12, 30])
def test_nor_does_it_while_packages_move_on_at_every_commit(count):
    for seed in range(40):
        stored = on_hosted_runners(seed, count)
        notes = [toydep(x, processor=str(round(5 * y)))[0] for x, y in enumerate(stored)]
        assert "open" not in [x[2] for x in found(linked(stored, notes))]


def test_a_lasting_step_shows_through_a_mix_of_runners():
    for seed in range(5):
        stored = [x * (2 if y >= 60 else 1) for y, x in enumerate(on_hosted_runners(seed, 120))]
        assert pytest.approx(60, abs=5) in [x[0] for x in found(linked(stored)) if x[2] == "open"]


def test_the_line_follows_a_slow_drift():
    rng, truth = random.Random(0), [1.01**x for x in range(120)]
    world = linked([x * math.exp(rng.gauss(0, 0.02)) for x in truth])
    assert line(world) == pytest.approx(truth, rel=0.15)
    assert "open" in [x[2] for x in found(world)]


def dated(notes, days):
    return [x | {"date": f"2026-01-{day:02}"} for x, day in zip(notes, days, strict=True)]


@pytest.mark.parametrize("filled", [[1], [1, 2, 3]])
def test_older_commits_that_are_measured_later_end_no_alarm(filled):
    versions = [2 if x in filled or x >= 7 else 1 for x in range(10)]
    days = [20 if x in filled else 1 + x for x in range(10)]
    changes = found(linked(versions, dated(toydep(*versions), days)))
    assert [x for x in changes if x[2] != "unconfirmed"] == [(7, 2, "open", True)]


def test_nor_do_they_raise_one():
    versions = [1, 1, 1, 2, 2, 2, 1]
    world = linked(versions, dated(toydep(*versions), [9, 8, 7, 1, 2, 3, 4]))
    assert {x[2] for x in found(world)} == {"unconfirmed"}
