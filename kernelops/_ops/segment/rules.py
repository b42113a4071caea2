"""The one table of each reduction's dtype and of its value for an empty segment."""

import functools
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from ..._cpu import bfloat16
from ..._types import (
    CODES,
    DROPS_NEGATIVES,
    MOMENTS,
    Array,
    Order,
    Outcome,
    Reduction,
    Terms,
    accumulator,
    real_dtype,
)
from ..inputs.scalars import as_number, dtype_named, name_of_dtype
from ..promotion import promote


class Result(Enum):
    """What a reduction makes of the dtype of its terms."""

    TOTAL = auto()  # Integers and booleans widen to 64 bits, as in `numpy.sum`.
    FLOAT = auto()  # Integers and booleans give float64.
    SPREAD = auto()  # As FLOAT, and complex numbers give real ones.
    WIDE = auto()  # At least double precision.
    VALUE = auto()  # The dtype stays.
    INDEX = auto()  # int64


class Finite(Enum):
    """An end of the range of the result's dtype."""

    LOWEST = 0
    HIGHEST = 1


class Rule(NamedTuple):
    result: Result
    needs_order: bool  # so complex numbers are refused
    # The value of an empty segment. The functions have TensorFlow's.
    of_segments: float | None
    of_tensors: float | None = None
    of_sorted_function: float | None = None
    of_unsorted_function: float | Finite | None = None


RULES = {
    "sum": Rule(Result.TOTAL, False, 0, 0, 0, 0),
    "prod": Rule(Result.TOTAL, False, 1, None, 1, 1),
    "mean": Rule(Result.FLOAT, False, np.nan, 0, 0, 0),
    "sqrt_n": Rule(Result.FLOAT, False, None, None, 0, 0),
    "max": Rule(Result.VALUE, True, np.nan, 0, 0, Finite.LOWEST),
    "min": Rule(Result.VALUE, True, np.nan, 0, 0, Finite.HIGHEST),
    "count": Rule(Result.INDEX, False, 0),
    "var": Rule(Result.SPREAD, False, np.nan),
    "std": Rule(Result.SPREAD, False, np.nan),
    "quantile": Rule(Result.FLOAT, True, np.nan),
    "first": Rule(Result.VALUE, False, np.nan),
    "last": Rule(Result.VALUE, False, np.nan),
    "argmax": Rule(Result.INDEX, True, -1, -1),
    "argmin": Rule(Result.INDEX, True, -1, -1),
    "logsumexp": Rule(Result.FLOAT, True, -np.inf, -np.inf),
    "softmax": Rule(Result.FLOAT, True, 0, 0),
    "mean_moments": Rule(Result.WIDE, False, 0),
    "var_moments": Rule(Result.WIDE, False, 0),
}


class OutcomeTable(dict[np.dtype[Any], Outcome]):
    """Maps a data dtype to the `Outcome` of one reduction, for the fast paths to look up."""

    def __init__(self, reduction: Reduction, empty: Any) -> None:
        self.reduction, self.empty = reduction, empty

    def __missing__(self, data: np.dtype[Any]) -> Outcome:
        dtype, code = result_dtype(self.reduction, data), CODES.get(self.reduction, -1)
        return self.setdefault(data, Outcome(code, dtype, fill_of(self.empty, dtype)))


class Function(OutcomeTable):
    """The `OutcomeTable` of a function with TensorFlow's name, such as `segment_sum`."""

    def __init__(self, reduction: Reduction, order: Order, gathers: bool = False) -> None:
        rule, self.order, self.gathers = RULES[reduction], order, gathers
        is_unsorted = order == DROPS_NEGATIVES
        super().__init__(
            reduction, rule.of_unsorted_function if is_unsorted else rule.of_sorted_function
        )


class Request(NamedTuple):
    """A reduction of checked terms along an axis. The last three fields are still unchecked."""

    reduction: Reduction
    terms: Terms
    axis: int = 0
    empty: Any = 0  # the value of an empty segment, from RULES
    scale: float = 1
    stacks: bool = False  # Each segment's results get an axis of their own.
    accumulate: bool = False
    fill_value: Any = None
    dtype: Any = None
    out: Array | None = None

    def natural_dtype(self) -> np.dtype[Any]:
        return result_dtype(self.reduction, *self.terms.dtypes())

    def num_results(self) -> int:
        """Count the results of one segment. A kernel writes them as that many whole tables."""
        if self.reduction == "quantile":
            return len(self.terms.quantiles)
        return MOMENTS.get(self.reduction, 1)


@functools.cache
def result_dtype(reduction: Reduction, *terms: np.dtype[Any]) -> np.dtype[Any]:
    """`terms` has the data's dtype, and then that of any weights."""
    result, dtype = RULES[reduction].result, promote(*terms)
    if result is Result.INDEX:
        return np.dtype(np.int64)
    if result is Result.WIDE:
        return np.result_type(accumulator(dtype), np.float64)
    if dtype.kind in "biu" and result is Result.TOTAL:
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    if dtype.kind in "biu" and result is not Result.VALUE:
        return np.dtype(np.float64)
    return real_dtype(dtype) if result is Result.SPREAD else dtype


def as_dtype(asked: Any, reduction: Reduction, natural: np.dtype[Any]) -> np.dtype[Any]:
    """The `dtype=` of a reduction whose result would otherwise be `natural`."""
    name, rule = name_of_dtype(asked), RULES[reduction]
    try:
        dtype = dtype_named(name)
    except TypeError as error:
        raise TypeError(f"dtype {asked!r} is no type of number: {error}") from None
    if natural.kind == "c":
        is_allowed = dtype.kind == "c"
    elif dtype.kind in "biu" and rule.result is Result.VALUE:
        is_allowed = np.can_cast(natural, dtype)
    elif dtype.kind in "iu" or rule.result is Result.INDEX:
        is_allowed = natural.kind in "iu" and dtype.kind in "iu"
    else:
        is_allowed = accumulator(dtype).kind in (
            "fc" if reduction in ("sum", "prod", "mean") else "f"
        )
    if not is_allowed:
        raise TypeError(f"dtype {name} cannot hold this result, which would be {natural}")
    return dtype


def finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind == "b":
        return 0, 1
    info = np.iinfo(dtype) if dtype.kind in "iu" else bfloat16.finfo(dtype)
    return info.min, info.max


def fill_of(empty: Any, dtype: np.dtype[Any]) -> Any:
    """Convert an empty segment's value in RULES to `dtype`. NaN gives None for integers."""
    value = finite_range(dtype)[empty.value] if isinstance(empty, Finite) else empty
    if dtype.kind in "biu":
        return None if value != value else int(value)
    return value if dtype.char in "gG" else float(value)


def as_fill(value: Any, dtype: np.dtype[Any], name: str = "fill_value") -> Any:
    value = as_number(value, name)
    try:
        if dtype.kind in "fcV":  # "V" is bfloat16, which has the range of float32.
            with np.errstate(over="raise", under="ignore"):
                return (np.float32 if dtype.kind == "V" else np.finfo(dtype).dtype.type)(value)
        lowest, highest = finite_range(dtype)
        if lowest <= value <= highest and value % 1 == 0:
            return dtype.type(value)
    except (FloatingPointError, OverflowError):
        pass
    raise ValueError(f"{name} = {value} does not fit the result's dtype {dtype}")
