"""Names shared by the operations and their back ends."""

from typing import Any, Final, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A NumPy array or a CuPy array.
Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

Reduction: TypeAlias = str
# The reductions that the functions with TensorFlow's names offer, and every device has kernels for.
BASIC: Final = ("sum", "mean", "sqrt_n", "prod", "max", "min")
POSITIONS: Final = ("argmax", "argmin")
# The number of results for each segment, in the state of a mean and of a variance.
MOMENTS: Final = {"mean_moments": 2, "var_moments": 4}
# A kernel knows each reduction by its index here. Any other reduction is composed of these.
_NATIVE = (*BASIC, "count", "var", "std", "first", "last", *POSITIONS, *MOMENTS)
CODES: Final = {name: code for code, name in enumerate(_NATIVE)}

# Scaling by this power of two rounds nothing, and keeps any sum of floats from overflowing.
SHRINK: Final = 2.0**-64
# NaT, as the int64 that NumPy stores.
NAT: Final = np.iinfo(np.int64).min

Order: TypeAlias = int
ANY_ORDER: Final = 0
DROPS_NEGATIVES: Final = 1
SORTED: Final = 2
OFFSETS: Final = 3  # in place of sorted ids: where each segment starts, and then their number


class Outcome(NamedTuple):
    """What a fast path computes from data of one dtype. `fill` is the value of an empty segment."""

    code: int
    dtype: np.dtype[Any]
    fill: int | float | None


class Outcomes(Protocol):
    """A reduction, and its outcome for data of each dtype."""

    reduction: Reduction

    def __getitem__(self, data: np.dtype[Any], /) -> Outcome: ...


class IdRule(NamedTuple):
    """Ids or indices, what they must satisfy, and the words for an error."""

    array: Array
    name: str
    limit: int | None
    limit_name: str
    order: Order = ANY_ORDER
    advice: str = ""


class Target(NamedTuple):
    """The result that an operation must produce. `fill` is the value of an empty segment."""

    shape: Shape
    dtype: np.dtype[Any]
    out: Array | None = None
    fill: Any = 0


class Terms(NamedTuple):
    """What is reduced: the rows ``data[indices] * weights``.

    The axes of `weights` line up with the first of `data`, and its last is longer than 1. In a
    gradient, an average divides each row by the number of its uses, and not each segment's sum.
    """

    data: Array
    indices: Array | None = None
    weights: Array | None = None
    skipna: bool = False
    ddof: float = 0.0
    is_gradient: bool = False
    nulls: Array | None = None  # True for each integer of `data` that is to be left out
    quantiles: tuple[float, ...] = ()  # The result has one block of all segments for each quantile.

    def dtypes(self) -> tuple[np.dtype[Any], ...]:
        return (self.data.dtype,) if self.weights is None else (self.data.dtype, self.weights.dtype)

    def is_basic(self, reduction: Reduction) -> bool:
        """Whether the functions with TensorFlow's names have this reduction too."""
        has_heads = self.weights is not None and self.weights.ndim > 1
        return reduction in BASIC and not self.skipna and not has_heads


class Neighbours(NamedTuple):
    """For each quantile, segment and column, the values between which the quantile lies.

    Both are NaN where a NaN is not skipped. `counts` has the number of values of each segment and
    column.
    """

    lower: Array
    upper: Array
    counts: Array


# This many int8 weights along k share a scale. core/gemm.h has the same number.
INT8_BLOCK: Final = 128


class Int8Matrix(NamedTuple):
    """The float32 matrix whose element [i, j] is ``values[i, j] * scales[i // INT8_BLOCK, j]``."""

    values: Array
    scales: Array

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.scales.dtype

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.scales.nbytes

    def unpack(self, dtype: np.dtype[Any]) -> Array:
        if not self.values.size:  # `repeat` takes a step for each row, even without columns.
            return self.values.astype(dtype)
        matrix: Array = self.values * self.scales.repeat(INT8_BLOCK, axis=0)[: len(self.values)]
        return matrix if matrix.dtype == dtype else matrix.astype(dtype)


def is_half(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize == 2 and dtype.kind in "fV"  # bfloat16 has the kind "V".


def accumulator(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """float32 for half precision, and any other dtype as it is."""
    return np.dtype(np.float32) if is_half(dtype) else dtype


def real_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of one part of a complex number. Any other stays as it is."""
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def identity(reduction: Reduction, dtype: np.dtype[Any]) -> Any:
    """The value that leaves any other as it is, when the two are combined."""
    if reduction not in ("max", "min"):
        return int(reduction == "prod")
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if reduction == "max" else np.iinfo(dtype).max
    lowest, highest = (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)
    return lowest if reduction == "max" else highest


def with_axes(array: Array, ndim: int) -> Array:
    return array[(..., *[np.newaxis] * (ndim - array.ndim))]


def not_a_number(dtype: np.dtype[Any]) -> Any:
    """Return NaN, in both the real and the imaginary part if `dtype` is complex."""
    return dtype.type(complex(np.nan, np.nan) if dtype.kind == "c" else np.nan)


def too_large(shape: Shape, dtype: np.dtype[Any]) -> MemoryError:
    return MemoryError(f"cannot allocate a result of shape {shape} and dtype {dtype}")
