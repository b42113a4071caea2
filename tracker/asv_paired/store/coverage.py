"""Which stored results already answer what a command would measure."""

from collections.abc import Sequence

from ..cases import Case, cases_of
from ..selection import select_to_run
from .results import AFFINITY, FULL, Result, Store


def is_alike(result: Result, mode: str = FULL, affinity: str | None = None) -> bool:
    """A full result stands for a quick one too. A paired one stands for neither."""
    return result.mode in (FULL, mode) and result.conditions.get(AFFINITY) == affinity


def wanted_cases(store: Store, patterns: Sequence[str]) -> list[Case]:
    return select_to_run(cases_of(store.benchmarks.values()), patterns)


def covers(result: Result, cases: Sequence[Case]) -> bool:
    """Whether it has an outcome, a failure included, for each of these."""
    known = {
        (name, row.version, point)
        for name, row in result.rows.items()
        for point, outcome in zip(row.points, row.outcomes, strict=True)
        if outcome is not None
    }
    return bool(cases) and all(case.identity in known for case in cases)


def finished_commits(store: Store, machine: str, pattern: str) -> set[str]:
    wanted = wanted_cases(store, [pattern] if pattern else [])
    own = (result for result in store.results if result.machine["machine"] == machine)
    return {result.commit for result in own if is_alike(result) and covers(result, wanted)}
