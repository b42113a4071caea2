"""The one table of each reduction's dtype and of its value for an empty segment."""

import functools
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from ..._cpu import bfloat16
from ..._types import (
    ARGMAX,
    ARGMIN,
    COUNT,
    DEVIATION,
    DROPS_NEGATIVES,
    FIRST,
    LAST,
    LOGSUMEXP,
    MAX,
    MEAN,
    MEAN_MOMENTS,
    MIN,
    MOMENTS,
    PROD,
    QUANTILE,
    SOFTMAX,
    SQRT_N,
    SUM,
    VARIANCE,
    VARIANCE_MOMENTS,
    Order,
    Outcome,
    Reduction,
    Terms,
)
from ..inputs.scalars import as_number, name_of_dtype
from ..promotion import accumulator, promote


class Result(Enum):
    """What a reduction makes of the dtype of its terms."""

    TOTAL = auto()  # Integers and booleans widen to 64 bits, as in `numpy.sum`.
    FLOAT = auto()  # They give float64.
    SPREAD = auto()  # The same, and complex numbers give real ones.
    WIDE = auto()  # At least double precision.
    VALUE = auto()  # The dtype stays.
    INDEX = auto()  # int64


class Finite(Enum):
    """An end of the range of the result's dtype."""

    LOWEST = 0
    HIGHEST = 1


class Rule(NamedTuple):
    name: str
    result: Result
    needs_order: bool  # so complex numbers are refused
    # The value of an empty segment. The functions have TensorFlow's.
    of_segments: float | None
    of_sorted_function: float | None = None
    of_unsorted_function: float | Finite | None = None


RULES = {
    SUM: Rule("sum", Result.TOTAL, False, 0, 0, 0),
    PROD: Rule("prod", Result.TOTAL, False, 1, 1, 1),
    MEAN: Rule("mean", Result.FLOAT, False, np.nan, 0, 0),
    SQRT_N: Rule("sqrt_n", Result.FLOAT, False, None, 0, 0),
    MAX: Rule("max", Result.VALUE, True, np.nan, 0, Finite.LOWEST),
    MIN: Rule("min", Result.VALUE, True, np.nan, 0, Finite.HIGHEST),
    COUNT: Rule("count", Result.INDEX, False, 0),
    VARIANCE: Rule("var", Result.SPREAD, False, np.nan),
    DEVIATION: Rule("std", Result.SPREAD, False, np.nan),
    QUANTILE: Rule("quantile", Result.FLOAT, True, np.nan),
    FIRST: Rule("first", Result.VALUE, False, np.nan),
    LAST: Rule("last", Result.VALUE, False, np.nan),
    ARGMAX: Rule("argmax", Result.INDEX, True, -1),
    ARGMIN: Rule("argmin", Result.INDEX, True, -1),
    LOGSUMEXP: Rule("logsumexp", Result.FLOAT, True, -np.inf),
    SOFTMAX: Rule("softmax", Result.FLOAT, True, 0),
    MEAN_MOMENTS: Rule("moments", Result.WIDE, False, 0),
    VARIANCE_MOMENTS: Rule("moments", Result.WIDE, False, 0),
}


class Function(dict[np.dtype[Any], Outcome]):
    """A function with TensorFlow's name. As a mapping, it hands its rule down to the fast paths."""

    def __init__(self, reduction: Reduction, order: Order, gathers: bool = False) -> None:
        self.reduction, self.order, self.gathers = reduction, order, gathers
        rule = RULES[reduction]
        is_unsorted = order == DROPS_NEGATIVES
        self.empty = rule.of_unsorted_function if is_unsorted else rule.of_sorted_function

    def __missing__(self, data: np.dtype[Any]) -> Outcome:
        dtype = result_dtype(self.reduction, data)
        return self.setdefault(data, Outcome(self.reduction, dtype, fill_of(self.empty, dtype)))


class Request(NamedTuple):
    """A reduction of checked terms along an axis, and the factor of its result."""

    reduction: Reduction
    terms: Terms
    axis: int = 0
    scale: float = 1

    def natural_dtype(self) -> np.dtype[Any]:
        return result_dtype(self.reduction, *self.terms.dtypes())

    def num_results(self) -> int:
        """Those of each segment. A kernel gives all segments' rows for each, in turn."""
        if self.reduction == QUANTILE:
            return len(self.terms.quantiles)
        return MOMENTS.get(self.reduction, 1)


@functools.cache
def result_dtype(reduction: Reduction, *terms: np.dtype[Any]) -> np.dtype[Any]:
    """From the dtype of the data, and that of any weights."""
    result, dtype = RULES[reduction].result, promote(*terms)
    if result is Result.INDEX:
        return np.dtype(np.int64)
    if result is Result.WIDE:
        return np.result_type(accumulator(dtype), np.float64)
    if dtype.kind in "biu" and result is Result.TOTAL:
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    if dtype.kind in "biu" and result is not Result.VALUE:
        return np.dtype(np.float64)
    return np.finfo(dtype).dtype if dtype.kind == "c" and result is Result.SPREAD else dtype


def as_dtype(asked: Any, reduction: Reduction, natural: np.dtype[Any]) -> np.dtype[Any]:
    """The `dtype=` of a reduction whose result would otherwise be `natural`."""
    name, rule = name_of_dtype(asked), RULES[reduction]
    try:
        dtype = bfloat16.dtype() if name == "bfloat16" else np.dtype(name)
    except TypeError as error:
        raise TypeError(f"dtype {asked!r} is no type of number: {error}") from None
    if natural.kind == "c":
        is_allowed = dtype.kind == "c"
    elif dtype.kind in "biu" and rule.result is Result.VALUE:
        is_allowed = np.can_cast(natural, dtype)
    elif dtype.kind in "iu" or rule.result is Result.INDEX:
        is_allowed = natural.kind in "iu" and dtype.kind in "iu"
    else:
        is_allowed = accumulator(dtype).kind in ("fc" if reduction in (SUM, PROD, MEAN) else "f")
    if not is_allowed:
        raise TypeError(f"dtype {name} cannot hold this result, which would be {natural}")
    return dtype


def finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind == "b":
        return 0, 1
    info = np.iinfo(dtype) if dtype.kind in "iu" else bfloat16.finfo(dtype)
    return info.min, info.max


def fill_of(empty: Any, dtype: np.dtype[Any]) -> Any:
    """An entry of the table, as a number for a result of this dtype. Integers have no NaN: None."""
    value = finite_range(dtype)[empty.value] if isinstance(empty, Finite) else empty
    if dtype.kind in "biu":
        return None if value != value else int(value)
    return value if dtype.char in "gG" else float(value)


def identity(reduction: Reduction, dtype: np.dtype[Any]) -> Any:
    """The value that leaves any other as it is, when the two are combined."""
    if reduction not in (MAX, MIN):
        return int(reduction == PROD)
    ends = finite_range(dtype) if dtype.kind in "biu" else (-np.inf, np.inf)
    return ends[reduction == MIN]


def as_fill(value: Any, dtype: np.dtype[Any], name: str = "fill_value") -> Any:
    value = as_number(value, name)
    try:
        if dtype.kind in "fcV":  # The last is bfloat16, which has the range of float32.
            with np.errstate(over="raise", under="ignore"):
                return (np.float32 if dtype.kind == "V" else np.finfo(dtype).dtype.type)(value)
        lowest, highest = finite_range(dtype)
        if lowest <= value <= highest and value % 1 == 0:
            return dtype.type(value)
    except (FloatingPointError, OverflowError):
        pass
    raise ValueError(f"{name} = {value} does not fit the result's dtype {dtype}")
