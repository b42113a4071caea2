"""Names shared by the operations and their back ends."""

from typing import Any, Final, NamedTuple, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

# Plain integers, in the order of the native Reduction: an enum lookup would show in a 300 ns call.
Reduction: TypeAlias = int
SUM: Final = 0
MEAN: Final = 1
SQRT_N: Final = 2
PROD: Final = 3
MAX: Final = 4
MIN: Final = 5


class InverseTrouble(NamedTuple):
    """The first matrix of a flattened batch with a zero pivot, else the first ill-conditioned."""

    position: int
    singular: bool
    condition: float
