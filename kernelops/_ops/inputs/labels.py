"""The labels of pandas and xarray. We pair values by position, so labels must agree."""

import bisect
import itertools
import sys
from typing import Any, TypeAlias

from .foreign_types import is_a, is_xarray

# For each axis, its name and its index. Either may be None. Pickles hold these plain tuples.
Labels: TypeAlias = tuple[tuple[Any, Any], ...]


def labels_of(value: Any) -> Labels:
    if is_a(value, "pandas", "Series", "DataFrame"):
        # The name of a pandas index takes no part in its arithmetic.
        return tuple((None, index) for index in value.axes)
    if is_xarray(value):
        indexed = value.xindexes if is_a(value, "xarray", "DataArray") else ()
        return tuple((x, value.get_index(x) if x in indexed else None) for x in value.dims)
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
    first, second = _comparable(index), _comparable(other_index)
    if first.equals(second):
        return ""
    at = bisect.bisect(
        range(len(first)), False, key=lambda i: not first[: i + 1].equals(second[: i + 1])
    )
    labels = [x[at : at + 1].tolist()[0] for x in (index, other_index)]
    return f"at position {at}, they have {labels[0]!r} and {labels[1]!r}"


def _comparable(index: Any) -> Any:
    """Normalise time zones and pandas' own dtypes, which `Index.equals` would compare too."""
    if is_a(index, "pandas", "MultiIndex"):
        return index.set_levels(list(map(_comparable, index.levels)))
    if not is_a(index, "pandas", "DatetimeIndex"):
        options = {"dtype": object, "na_value": float("nan")} if index.hasnans else {}
        index = sys.modules["pandas"].Index(index.to_numpy(**options))
    return index.tz_convert("UTC") if is_a(index.dtype, "pandas", "DatetimeTZDtype") else index
