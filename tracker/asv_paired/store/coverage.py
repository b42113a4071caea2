"""Which stored results already answer what a command would measure."""

from collections.abc import Sequence

from ..cases import Case, Point, cases_of
from ..selection import select_to_run
from .results import AFFINITY, FULL, Outcome, Result, Store


def is_alike(result: Result, mode: str = FULL, affinity: str | None = None) -> bool:
    """A full result stands for a quick one too. A paired one stands for neither."""
    return result.mode in (FULL, mode) and result.conditions.get(AFFINITY) == affinity


def wanted_cases(store: Store, patterns: Sequence[str]) -> list[Case]:
    return select_to_run(cases_of(store.benchmarks.values()), patterns)


def outcomes_of(result: Result) -> dict[tuple[str, str | None, Point], Outcome]:
    """By a case's identity."""
    return {
        (name, row.version, point): outcome
        for name, row in result.rows.items()
        for point, outcome in zip(row.points, row.outcomes, strict=True)
    }


def covers(result: Result, cases: Sequence[Case]) -> bool:
    """Whether it has an outcome, a failure included, for each of these."""
    known = outcomes_of(result)
    return bool(cases) and all(known.get(case.identity) is not None for case in cases)


def finished_commits(store: Store, machine: str, pattern: str) -> set[str]:
    wanted = wanted_cases(store, [pattern] if pattern else [])
    own = (result for result in store.results if result.machine["machine"] == machine)
    return {result.commit for result in own if is_alike(result) and covers(result, wanted)}
