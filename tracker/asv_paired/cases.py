"""The cases of a benchmark, from the axes that asv stores."""

import functools
import itertools
from typing import TypeAlias

Point: TypeAlias = tuple[str, ...]


def points_of(params: list[list[str]]) -> tuple[Point, ...]:
    """The values of each case's axes, without the quotes that asv stores."""
    return _points(tuple(map(tuple, params)))


@functools.cache
def _points(params: tuple[tuple[str, ...], ...]) -> tuple[Point, ...]:
    return tuple(itertools.product(*([value.strip("'") for value in axis] for axis in params)))
