"""Which cases a --bench pattern selects."""

import re
from collections.abc import Collection, Iterable, Sequence

from .cases import Case, with_values
from .errors import UserError


def select(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """A pattern is a label as it was printed, or else a regular expression, as in asv."""
    if not patterns:
        return list(cases)
    chosen: set[Case] = set()
    for pattern in patterns:
        # `asv profile` puts its argument between ^ and $.
        text = pattern.strip().removeprefix("^").removesuffix("$").removesuffix(", in some calls")
        named = [case for case in cases if text in _spellings(case)]
        chosen.update(named)
        if any(case.point for case in named):
            continue
        try:
            regex = re.compile(pattern)
        except re.error as error:
            raise UserError(f"{pattern!r} is no label and no regular expression: {error}") from None
        chosen.update(case for case in cases if regex.search(case.asv_name))
    return [case for case in cases if case in chosen]


def select_to_run(cases: Sequence[Case], patterns: Sequence[str]) -> list[Case]:
    """Like `select`, without unrequested cases, or absent devices, which would cost a process.

    A benchmark that has only absent cases keeps them, so that it shows as skipped.
    """
    wanted = [
        case
        for case in select(cases, patterns)
        if is_asked_for(case.point, case.benchmark.get("on_request", ()), patterns)
    ]
    present = {case for case in wanted if case.index not in case.benchmark.get("absent", ())}
    running = {case.name for case in present}
    return [case for case in wanted if case in present or case.name not in running]


def is_asked_for(
    words: Collection[str], on_request: Iterable[str], patterns: Sequence[str]
) -> bool:
    """A case with a word of `on_request` among its labels runs only if a pattern has that word."""
    return all(any(x in pattern for pattern in patterns) for x in on_request if x in words)


def _spellings(case: Case) -> tuple[str, ...]:
    full = with_values(case.name, case.point)
    spellings = case.label, f"{case.family}.{case.label}", full, case.asv_name
    if node := case.benchmark.get("pytest_node"):
        own = "".join(f"[{x}]" for x in case.point)
        return *spellings, node + own, node.rpartition("::")[2] + own
    return spellings
