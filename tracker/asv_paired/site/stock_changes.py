"""Gives asv's list, its regressions page and its feed the changes that our pages show."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import asv_compat
from ..asv_compat import Piece
from ..history.changes import Change, Member, Own, by_track
from ..history.review import Review
from ..history.series import Series, Track
from ..store.results import Result


def apply(
    found: Sequence[Series], review: Review, graphs: Any, revisions: Mapping[str, int]
) -> list[list[Any]]:
    """Set the pieces of each graph, and return the rows of regressions.json."""
    varied = {name for name, values in graphs.get_params().items() if len(values) > 1}
    series_of = {_key_of_result(x): series for series in reversed(found) for x in series.results}
    rows = []
    for _, graph in graphs:
        series = series_of[_graph_key(graph.params)]
        changes = by_track(review.changes(series, graph.params["branch"]))
        numbers = [revisions[commit.hash] for commit in series.commits]
        plotted = [place for place, number in enumerate(numbers) if number in graph.data_points]
        pieces = []
        for track in series.grids[graph.benchmark_name]:
            own = [x for x in changes[track] if numbers[x[0].end] in graph.data_points]
            pieces.append(_pieces(track, own, plotted, numbers))
            if jumps := [_jump(series, x, y, numbers) for x, y in own if y.is_open]:
                case = track.case
                params = {name: value for name, value in graph.params.items() if name in varied}
                best = min if case.sign > 0 else max
                ends = pieces[-1][-1].value, best(jump[2] for jump in jumps)
                index = case.index if case.point else None
                rows.append([case.asv_name, f"{graph.path}.json", params, index, *ends, jumps])
        asv_compat.set_pieces(graph, pieces)
    return rows


def _graph_key(params: Mapping[str, Any]) -> frozenset[tuple[str, Any]]:
    """What asv tells its graphs apart by, other than the benchmark and the branch.

    A package of any version has the value "", and one that the environment lacks has None.
    """
    return frozenset((x, y) for x, y in params.items() if y is not None and x != "branch")


def _key_of_result(result: Result) -> frozenset[tuple[str, Any]]:
    params = result.machine | {f"env-{x}": y for x, y in result.conditions.items()}
    # In a result file, asv reads null as "".
    return _graph_key({name: "" if value is None else value for name, value in params.items()})


def _pieces(track: Track, own: Own, plotted: Sequence[int], numbers: Sequence[int]) -> list[Piece]:
    """asv's list shows the last two."""
    measured = [place for place in plotted if isinstance(track.outcomes[place], float)]
    if not measured:
        return []
    first, last = measured[0], measured[-1]
    value, scale = track.value(last), track.fitted.scale
    error = (track.fitted.errors[last] or 0) * (scale.unit or value)
    if not own:
        return [Piece(numbers[first], numbers[last] + 1, value, value, error)]
    change, member = own[-1]
    return [
        Piece(numbers[first], numbers[change.start] + 1, member.before, member.before, error),
        Piece(numbers[change.end], numbers[last] + 1, member.after, member.after, error),
    ]


def _jump(series: Series, change: Change, member: Member, numbers: Sequence[int]) -> list[Any]:
    start = None if series.is_one_commit(change.start, change.end) else numbers[change.start]
    return [start, numbers[change.end], member.before, member.after]
