"""Checks of segment ids and row indices. Each error gives the first bad position and its value."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..._types import DROPS_NEGATIVES, SORTED, Array, IdRule
from ..device import on_host
from .arrays import convert, position
from .foreign_types import is_a, is_on_gpu


def as_ids(value: object, name: str, *, vector: bool = True, drops: bool = False) -> Array:
    """`drops` says that a negative id leaves its row out."""
    _refuse_labels(value, name)
    ids, nulls = convert(value, name, of_ids=True)
    _refuse_labels(ids, name)
    if ids.size == 0 and ids.dtype.kind == "f":  # NumPy reads [] as float64
        ids = ids.astype(np.int64)
    if nulls is None and ids.dtype.kind == "f" and not is_on_gpu(ids) and np.isnan(ids).any():
        nulls = np.isnan(ids)  # That is how pandas stores a gap among integers.
    if nulls is not None:
        where = position(int(nulls.argmax()), ids.shape)
        raise TypeError(
            f"{name} must hold integers, but {name}{where} is a missing value"
            + "; the id -1 would leave that row out" * drops
        )
    if ids.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {ids.dtype}")
    if vector and ids.ndim != 1:
        raise ValueError(f"{name} must have one axis, but its shape is {ids.shape}")
    return ids


def _refuse_labels(value: Any, name: str) -> None:
    """Refuse labels as ids. pandas would convert categories to labels, which may be integers."""
    is_of_arrow = is_a(value, "pyarrow", "Array", "ChunkedArray")
    dtype: Any = value.type if is_of_arrow else getattr(value, "dtype", None)
    if is_a(dtype, "pandas", "ArrowDtype"):
        dtype = dtype.pyarrow_dtype
    if is_a(dtype, "pandas", "CategoricalDtype") or is_a(dtype, "pyarrow", "DictionaryType"):
        kind = "categories"
    elif isinstance(dtype, np.dtype) and dtype.kind in "OSTUMm":
        kind = "strings" if dtype.kind in "STU" else str(dtype)
    else:
        return
    raise TypeError(
        f"{name} must hold integers, not {kind}; number the labels first, as with "
        "pandas.factorize or numpy.unique(..., return_inverse=True)"
    )


def verify(ids: IdRule, indices: IdRule | None, check: bool) -> int:
    """Raise unless the rules hold. Return the limit of `ids`, or else its largest id + 1."""
    rules = [ids, indices] if indices else [ids]
    if any(is_on_gpu(rule.array) for rule in rules):
        from ..._gpu.ids import count_if_valid

        if not check and ids.limit is not None:
            return ids.limit
        if (count := count_if_valid(ids, indices)) is not None:
            return count if ids.limit is None else ids.limit
        rules = [rule._replace(array=on_host(rule.array)) for rule in rules]  # for the message
    for rule in rules:
        (_check_sorted if rule.order == SORTED else _check_range)(rule)
    if ids.limit is not None:
        return ids.limit
    return max(int(rules[0].array.max()) + 1, 0) if ids.array.size else 0


@contextmanager
def naming_a_stray_id(ids: Array, num_segments: object, rows: int) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        if num_segments is not None or rows <= ids.size:
            raise
        where = position(int(on_host(ids).argmax()), ids.shape)
        raise MemoryError(
            f"{error}: segment_ids{where} = {rows - 1} sets its number of rows"
        ) from None


def check_offsets(offsets: Array) -> None:
    offsets = on_host(offsets)
    if offsets[0] != 0:
        raise ValueError(f"offsets must start at 0, but offsets[0] = {offsets[0]}")
    advice = "they are where each segment starts, and then the number of rows"
    _check_order(IdRule(offsets, "offsets", None, "", SORTED, advice), _first_decrease(offsets))


def _check_range(rule: IdRule) -> None:
    ids, name, limit, limit_name, order, _ = rule
    if ids.size == 0:
        return
    # Read as unsigned, a negative id is a large one. So one pass clears most ids.
    unsigned = ids.view(ids.dtype.str.replace("i", "u"))
    if limit is not None and limit <= np.iinfo(ids.dtype).max and int(unsigned.max()) < limit:
        return
    too_low = order != DROPS_NEGATIVES and int(ids.min()) < 0
    too_high = limit is not None and int(ids.max()) >= limit
    if not (too_low or too_high):
        return
    bad = (ids < 0) & too_low
    if too_high:
        bad |= ids >= ids.dtype.type(limit)
    first = int(bad.argmax())
    value = int(ids.flat[first])
    cause = "is negative" if value < 0 else f"is out of range: {limit_name} is {limit}"
    raise IndexError(f"{name}{position(first, ids.shape)} = {value} {cause}")


def _check_sorted(rule: IdRule) -> None:
    ids = rule.array
    first = _first_decrease(ids)
    if first == len(ids) > 0 and ids[0] >= 0 and (rule.limit is None or int(ids[-1]) < rule.limit):
        return
    _check_range(rule._replace(array=ids[: first + 1]))
    _check_order(rule, first)


def _first_decrease(ids: Array) -> int:
    decreases = ids[1:] < ids[:-1]
    return int(decreases.argmax()) + 1 if decreases.any() else len(ids)


def _check_order(rule: IdRule, first_decrease: int) -> None:
    if first_decrease < len(rule.array):
        before, value = rule.array[first_decrease - 1 : first_decrease + 1]
        raise ValueError(
            f"{rule.name} must be sorted, but {rule.name}[{first_decrease}] = {value} "
            f"follows {before}; {rule.advice}"
        )
