"""Hooks into `asv publish`, and access to asv's graphs."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, TypeAlias

import asv.graph
import asv.util
from asv.graph import Graph, GraphSet, make_summary_graph
from asv.plugins.regressions import Regressions
from asv.publishing import OutputPublisher

from .patching import Replacement, replace

# Takes asv's benchmarks, its graphs, and its number for each commit.
Stage: TypeAlias = Callable[[Any, Any, Mapping[str, int]], None]


class Piece(NamedTuple):
    """A constant stretch of a graph, as asv's list page reads it. `right` is exclusive."""

    left: int
    right: int
    value: float
    least: float
    error: float


class _Hook:
    name = "asv-paired"
    stage: Any = None

    @classmethod
    def publish(cls, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: Any) -> None:
        if cls.stage:
            cls.stage(benchmarks, graphs, revisions)


class _First(_Hook, OutputPublisher):  # type: ignore[misc]
    """asv finds this publisher and `_Last` as subclasses of OutputPublisher."""

    order, stage = -1, None


class _Last(_Hook, OutputPublisher):  # type: ignore[misc]
    order, stage = float("inf"), None


@contextlib.contextmanager
def around_stock_pages(conf: Any, before: Stage, after: Stage) -> Iterator[None]:
    """Run two stages around asv's publishers, and turn off its own search for changes."""
    with (
        replace(_First, "stage", before),
        replace(_Last, "stage", after),
        replace(GraphSet, "detect_steps", _average_once),
        # asv would fork a process for each core, only for its search for steps.
        replace(asv.util, "get_multiprocessing_pool", lambda cores: ThreadPool(1)),
        replace(conf, "regressions_first_commits", {".*": None}),
        replace(conf, "regressions_thresholds", {}),
    ):
        yield


def _average_once(graphs: Any, pool: Any, dots: Any) -> None:
    """asv would average a graph's points again at each use, which is slow for a long history."""
    for _, graph in graphs:
        graph.get_data = graph.get_data().copy


def grid_lines(summarize: Callable[..., list[float | None]]) -> Replacement:
    """asv's grid draws summarize(*curves), with a curve for each case of each graph."""
    return replace(asv.graph, "_compute_summary_data_series", summarize)


def _save_graph_with(graph: Any, data: list[Any], html_dir: str) -> None:
    """Save a graph of several cases, with a revision, values and weights for each point."""
    graph.n_series, graph.scalar_series, graph.get_data = len(data[0][1]), False, data.copy
    graph.save(html_dir)


def set_pieces(graph: Any, by_case: Sequence[Sequence[Piece]]) -> None:
    graph._steps = [list(pieces) for pieces in by_case]


def save_regressions(
    conf: Any, benchmarks: Any, rows: list[list[Any]], revisions: Mapping[str, int]
) -> None:
    """Write the data of asv's regressions page, and its feed."""
    commits = {revision: commit for commit, revision in revisions.items()}
    Regressions._save(conf, {"regressions": rows})
    Regressions._save_feed(conf, benchmarks, rows, revisions, commits)


def save_derived_graphs(
    graphs: Any, name: str, derived: str, convert: Callable[[Any], Any], html_dir: str
) -> None:
    """Write each graph of a benchmark under another name, with each commit's values converted."""
    copies = []
    for graph in graphs.get_graph_group(name):
        data = [
            (x, convert(y), [None] * len(y)) for x, y, _ in graph.get_data() if isinstance(y, list)
        ]
        if data:
            copies.append(Graph(derived, graph.params))
            _save_graph_with(copies[-1], data, html_dir)
    if copies:
        make_summary_graph(copies).save(html_dir)
