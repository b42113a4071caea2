"""The labels of pandas and xarray. We pair values by position, so labels must agree."""

import bisect
import itertools
from typing import Any, TypeAlias

# For each axis, its name and its index. Either may be None. Pickles hold these plain tuples.
Labels: TypeAlias = tuple[tuple[Any, Any], ...]


def labels_of(value: Any) -> Labels:
    kind = type(value)
    if hasattr(kind, "iloc"):  # The name of a pandas index takes no part in its arithmetic.
        return tuple((None, index) for index in value.axes)
    if hasattr(kind, "dims"):
        indexes = getattr(value, "indexes", {})
        return tuple((name, indexes.get(name)) for name in value.dims)
    return ()


def check_labels(**arguments: Labels) -> None:
    """Compare the first axis of each argument, then the second, for as far as they go."""
    labelled = {name: labels for name, labels in arguments.items() if labels}
    for first, second in itertools.combinations(labelled, 2):
        for one, other in zip(labelled[first], labelled[second], strict=False):
            if difference := _difference(one, other):
                raise ValueError(
                    f"{first} and {second} have different labels: {difference}. Align them "
                    "first, or pass numpy.asarray of one to pair them by position"
                )


def _difference(one: tuple[Any, Any], other: tuple[Any, Any]) -> str:
    (name, index), (other_name, other_index) = one, other
    if name is not None and other_name is not None and name != other_name:
        return f"the axis {name!r} meets the axis {other_name!r}"
    if index is None or other_index is None or index.equals(other_index):
        return ""
    if len(index) != len(other_index):
        return f"one has {len(index)} along an axis, and the other {len(other_index)}"
    at = bisect.bisect(
        range(len(index)), False, key=lambda i: not index[: i + 1].equals(other_index[: i + 1])
    )
    labels = [x[at : at + 1].tolist()[0] for x in (index, other_index)]
    return f"at position {at}, they have {labels[0]!r} and {labels[1]!r}"
