"""The fit, and the choice of references that it rests on."""

import itertools
import math
import random
import statistics

import numpy as np
import pytest

from asv_paired.stats import levels
from asv_paired.store.links import RUN, Link

from .world import World


def test_one_case_on_two_commits_may_have_several_links():
    (found,) = levels.fit([[levels.Edge("0", "1", [2]), levels.Edge("0", "1", [2])]])
    assert found["1"].log - found["0"].log == pytest.approx(2)


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_is_the_least_squares_solution_with_its_variances(seed):
    rng = random.Random(seed)
    pairs = [(rng.randrange(x), x) for x in range(1, 12)] + [
        rng.sample(range(12), 2) for _ in range(6)
    ]
    edges = [
        levels.Edge(str(x), str(y), [rng.gauss(y - x, 0.05) for _ in range(rng.randint(1, 9))])
        for x, y in pairs
    ]
    other, found = levels.fit([[levels.Edge("0", "1", [2])], [*edges, levels.Edge("a", "b", [1])]])
    assert other["1"].log - other["0"].log == pytest.approx(2)
    assert found["a"].component == found["b"].component != found["0"].component
    logs, weights = np.array(levels._weighted([*edges, levels.Edge("a", "b", [1])])[:-1]).T
    free = [x for x in range(12) if str(x) != found["0"].component]
    design = np.array([[(x == head) - (x == base) for x in free] for base, head in pairs])
    covariance = np.linalg.inv(design.T * weights @ design)
    ours = [found[str(x)] for x in free]
    assert [x.log for x in ours] == pytest.approx(covariance @ (design.T * weights) @ logs)
    assert [x.own_variance + x.inherited_variance for x in ours] == pytest.approx(
        np.diag(covariance)
    )


def test_harmless_steps_are_small_where_the_stored_values_are_not():
    world = World(0, families=(100,)).measure(*range(7))
    steps = [abs(y - x) for errors in world.errors() for x, y in itertools.pairwise(errors)]
    assert statistics.median(steps) < 0.015
    assert sum(step < math.log(1.05) for step in steps) >= 0.97 * len(steps)
    raw = [
        abs(math.log(y / x)) for z in world.series().tracks for x, y in itertools.pairwise(z.raw)
    ]
    assert sum(step > 0.1 for step in raw) > 0.2 * len(raw)


def test_the_level_drifts_under_3_percent_over_500_commits():
    """One case never changes. Each of the others leaves its reference every 60 to 100 commits."""

    def truth(commit, case):
        return 1.4 ** (commit // (40 + 20 * case.index)) if case.index else 1

    world = World(0, truth, families=(4,)).measure(*range(500))
    assert len({link.base for link in world.links}) > 10
    for errors in world.errors():
        assert abs(statistics.fmean(errors[-20:]) - statistics.fmean(errors[:20])) < 0.03


def test_commits_in_any_order_join_one_line():
    world = World(1, lambda commit, case: 0.5 if commit > 4 else 1, families=(8,))
    world.measure(9, 0, 5, 2, 7, 1, 8, 4, 6, 3)
    assert statistics.median(abs(x) for errors in world.errors() for x in errors) < 0.02
    assert [(x.start, x.end, x.group) for x in world.changes()] == [(4, 5, "f0")]


@pytest.mark.parametrize("fate", ["breaks", "is rebased away"])
def test_a_reference_that_is_lost_gives_way_to_a_neighbour(fate):
    world = World(2, families=(8,)).measure(0, 1, 2)
    if fate == "breaks":
        world.broken.add(0)
    else:
        del world.results[0]
    world.measure(3, 4)
    assert [(x.base, x.head) for x in world.links[2:]] == [("2", "3"), ("2", "4")]
    assert {level.component for level in world.series().tracks[0].fitted.levels} in ({"0"}, {"2"})


def test_old_results_are_uncertain_until_they_get_their_links():
    world = World(3, families=(8,))
    for number in range(3):
        world.store(number)
    world.measure(3)
    errors = world.series().tracks[0].fitted.errors
    assert min(errors[:2]) > 0.04 > max(errors[2:])
    for number in (2, 1, 0):
        world.link(number, only_missing=True)
    assert len(world.links) == 3
    assert all(None not in track.fitted.levels for track in world.series().tracks)


def test_commits_that_build_the_same_files_have_one_level():
    world = World(4, families=(8,)).measure(0, 1)
    for number in (2, 3):
        world.store(number)
        world.links.append(Link(str(number - 1), str(number), ("same", "same"), RUN, {}))
        world.link(number, only_missing=True)
    assert len(world.links) == 3
    assert all(len(set(track.outcomes[1:])) == 1 for track in world.series().tracks)
