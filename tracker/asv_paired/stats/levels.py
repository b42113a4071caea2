"""One case's level at each build: the weighted least-squares fit to its links, in logarithms."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .verdicts import trimmed

# Three paired runs say little about their own spread. A link's is drawn towards the case's usual
# one, and that towards this, each with the weight of that many more runs.
USUAL_SPREAD, PRIOR_RUNS = 0.025, 3
# What more runs cannot average away: the two builds keep their pages and their paths.
LINK_ERROR = 0.005


class Edge(NamedTuple):
    base: str
    head: str
    logs: Sequence[float]  # of head over base, in each paired run


class Level(NamedTuple):
    """Against the build that its links lead to, which names their connected component."""

    log: float
    own_variance: float
    # That of its references, which it shares with the other builds that were linked to them.
    inherited_variance: float
    component: str


class _Eliminated(NamedTuple):
    node: str
    shares: dict[str, float]  # of the neighbours that it had left
    weight: float
    pull: float


def fit(edges: Sequence[Edge]) -> dict[str, Level]:
    """By sparse elimination. Links are nearly a tree, so the time is nearly linear in them."""
    levels: dict[str, Level] = {}
    covariance: dict[tuple[str, str], float] = {}
    for node, shares, weight, pull in reversed(_eliminate(edges)):
        if not shares:
            levels[node], covariance[node, node] = Level(0, 0, 0, node), 0
            continue
        log, inherited = pull / weight, 0.0
        for other, share in shares.items():
            log += share * levels[other].log
            # Takahashi's recurrence for the entries of the inverse.
            shared = sum([part * covariance[other, third] for third, part in shares.items()])
            covariance[node, other] = covariance[other, node] = shared
            inherited += share * shared
        covariance[node, node] = 1 / weight + inherited
        levels[node] = Level(log, 1 / weight, inherited, levels[other].component)
    return levels


def _eliminate(edges: Sequence[Edge]) -> list[_Eliminated]:
    """The least linked first, so that the most used reference is left to name the component."""
    weights: dict[str, dict[str, float]] = defaultdict(dict)
    pulls: dict[str, float] = defaultdict(float)
    for (base, head, _), (log, weight) in zip(edges, _weighted(edges), strict=True):
        weights[base][head] = weights[head][base] = weights[base].get(head, 0) + weight
        pulls[head] += weight * log
        pulls[base] -= weight * log
    uses = {node: len(neighbours) for node, neighbours in weights.items()}
    queue = sorted((count, count, node) for node, count in uses.items())
    order = []
    while queue:
        count, _, node = heapq.heappop(queue)
        if node not in weights or len(weights[node]) != count:
            continue
        neighbours = weights.pop(node)
        total = sum(neighbours.values())
        shares = {other: weight / total for other, weight in neighbours.items()}
        order.append(_Eliminated(node, shares, total, pulls[node]))
        for other, share in shares.items():
            row = weights[other]
            del row[node]
            pulls[other] += share * pulls[node]
            for third, weight in neighbours.items():
                if third != other:
                    row[third] = row.get(third, 0) + share * weight
            heapq.heappush(queue, (len(row), uses[other], other))
    return order


def _weighted(edges: Sequence[Edge]) -> list[tuple[float, float]]:
    """Each link's mean, and the inverse of that mean's variance."""
    summaries = [trimmed(edge.logs) for edge in edges]
    all_squares = sum(squares for _, squares, _ in summaries) + PRIOR_RUNS * USUAL_SPREAD**2
    usual = all_squares / (sum(count - 1 for _, _, count in summaries) + PRIOR_RUNS)
    weighted = []
    for centre, squares, count in summaries:
        of_one_run = (squares + PRIOR_RUNS * usual) / (count - 1 + PRIOR_RUNS)
        weighted.append((centre, 1 / (of_one_run / count + LINK_ERROR**2)))
    return weighted
