"""Which of two values `asv compare` calls better."""

import contextlib
from collections.abc import Container, Iterator
from typing import Any

from asv.commands import compare

from .patching import replace


class _Gain(float):
    """A value of which more is better. asv's comparison is not told the benchmark's name."""


@contextlib.contextmanager
def higher_is_better_in(names: Container[str]) -> Iterator[None]:
    unroll, is_better = compare.unroll_result, compare._is_result_better

    def marked(name: str, *arguments: Any) -> Iterator[tuple[Any, ...]]:
        for label, value, *others in unroll(name, *arguments):
            yield label, _Gain(value) if name in names and value is not None else value, *others

    def is_better_by_kind(a: Any, b: Any, of_a: Any, of_b: Any, *more: Any, **named: Any) -> Any:
        sides = (b, a, of_b, of_a) if isinstance(a, _Gain) else (a, b, of_a, of_b)
        return is_better(*sides, *more, **named)

    with (
        replace(compare, "unroll_result", marked),
        replace(compare, "_is_result_better", is_better_by_kind),
    ):
        yield
