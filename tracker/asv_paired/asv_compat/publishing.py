"""A place within `asv publish`, and asv's graphs."""

from collections.abc import Callable
from typing import Any

from asv.graph import Graph, make_summary_graph
from asv.publishing import OutputPublisher

from .patching import Replacement, replace


class _Publisher(OutputPublisher):  # type: ignore[misc]
    """asv finds it by its base class. It follows asv's own pages, which take lower as better."""

    name = "asv-paired"
    order = float("inf")
    write: Any = None

    @classmethod
    def publish(cls, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: Any) -> None:
        if cls.write:
            cls.write(benchmarks, graphs)


def after_stock_pages(write: Callable[[Any, Any], None]) -> Replacement:
    """Call write(benchmarks, graphs) within `asv publish` and `asv gh-pages`."""
    return replace(_Publisher, "write", write)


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
            copy = Graph(derived, graph.params)
            # asv would average the data again at each use, which is slow for a long history.
            copy.n_series, copy.scalar_series, copy.get_data = graph.n_series, False, data.copy
            copy.save(html_dir)
            copies.append(copy)
    if copies:
        make_summary_graph(copies).save(html_dir)
