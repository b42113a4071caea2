"""One case's level at each build: the weighted least-squares fit to its links, in logarithms."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from .verdicts import trimmed

# Three paired runs say little about their spread. So a link's spread is shrunk towards the case's
# usual spread, and that towards USUAL_SPREAD, each with the weight of PRIOR_RUNS more runs.
USUAL_SPREAD, PRIOR_RUNS = 0.025, 3
# The error that more runs cannot average away: two builds keep their memory pages and paths.
LINK_ERROR = 0.005


class Edge(NamedTuple):
    base: str
    head: str
    logs: Sequence[float]  # the log of head over base in each paired run


class Level(NamedTuple):
    """A build's log time relative to the root build, which names its connected component."""

    log: float
    own_variance: float
    # The variance of its references, which it shares with other builds linked to them.
    inherited_variance: float
    component: str


def fit(cases: Sequence[Sequence[Edge]]) -> list[dict[str, Level]]:
    """Fit all cases as one sparse system: a call of SciPy costs more than a short history's fit."""
    levels: list[dict[str, Level]] = [{} for _ in cases]
    nodes: list[tuple[dict[str, Level], str]] = []  # a case's levels, and the name of a build
    ends: list[int] = []
    for found, edges in zip(levels, cases, strict=True):
        names = [name for edge in edges for name in (edge.base, edge.head)]
        numbers = {name: number for number, name in enumerate(sorted(set(names)), len(nodes))}
        nodes += [(found, name) for name in numbers]
        ends += [numbers[name] for name in names]
    if not nodes:
        return levels
    from scipy import sparse  # Only here, since its import takes a fifth of a second.
    from scipy.sparse.linalg import splu

    logs, weights = zip(*(x for edges in cases for x in _weighted(edges)), strict=True)
    # A row for each link, with -1 at its base and 1 at its head.
    incidence = sparse.csr_array(([-1.0, 1.0] * len(logs), ends, range(0, len(ends) + 1, 2)))
    free, roots = _order_and_roots(abs(incidence.T @ incidence))
    design = incidence[:, free]
    weighted = design.T.multiply(weights).tocsr()  # As COO, a product of one row is a scalar.
    # With no reordering and no pivoting, these are the factors L and D L^T of the normal equations.
    factors = splu((weighted @ design).tocsc(), "NATURAL", diag_pivot_thresh=0)
    solution = factors.solve(weighted @ logs).tolist()
    variances = _variances(factors.L, factors.U.diagonal().tolist())
    for node, log, column in zip(free, solution, factors.perm_c.tolist(), strict=True):
        (found, name), (_, root) = nodes[node], nodes[roots[node]]
        found[name] = Level(log, *variances[column], root)
    for found, name in (nodes[root] for root in set(roots)):
        found[name] = Level(0, 0, 0, name)
    return levels


def _order_and_roots(graph: Any) -> tuple[list[int], list[int]]:
    """Return the elimination order, and each build's root: its component's most used reference.

    The least linked builds go first, and of those the farthest from their root. The factors then
    stay sparse, and each build inherits the error of its references.
    """
    from scipy.sparse import csgraph

    uses = (graph.indptr[1:] - graph.indptr[:-1]).tolist()
    components = csgraph.connected_components(graph, directed=False)[1].tolist()
    most_used = {components[x]: x for x in sorted(range(len(uses)), key=uses.__getitem__)}
    starts = list(most_used.values())
    depths = csgraph.dijkstra(graph, indices=starts, unweighted=True, min_only=True).tolist()
    order = sorted(range(len(uses)), key=lambda x: (uses[x], -depths[x]))
    return [x for x in order if depths[x]], [most_used[x] for x in components]


def _variances(lower: Any, pivots: Sequence[float]) -> dict[int, tuple[float, float]]:
    """Each column's own and inherited variance, by Takahashi's recurrence.

    It needs only the entries of the inverse at which the factor has one. SciPy has no such routine,
    and the whole inverse would take quadratic time.
    """
    starts, rows, entries = lower.indptr.tolist(), lower.indices.tolist(), lower.data.tolist()
    covariance: dict[tuple[int, int], float] = defaultdict(float)
    found = {}
    for column in reversed(range(len(pivots))):
        stored = range(starts[column], starts[column + 1])
        shares = {rows[x]: -entries[x] for x in stored if rows[x] != column}
        inherited = 0.0
        for other, share in shares.items():
            shared = sum([part * covariance[other, third] for third, part in shares.items()])
            covariance[column, other] = covariance[other, column] = shared
            inherited += share * shared
        covariance[column, column] = 1 / pivots[column] + inherited
        found[column] = 1 / pivots[column], inherited
    return found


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
