"""Several arrays of one shape, which flox moves and joins as if they were one."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from .._types import Array, Shape


class Fields:
    """flox calls a kernel for each array of partial results, and each call reads the block. As one
    array, several results take one pass. A structured dtype would merge four times as slowly.

    flox's fill for a `Fields` is False: a zero in each field, which takes on that field's dtype.
    """

    def __init__(self, arrays: Iterable[Array]) -> None:
        self.arrays = tuple(arrays)
        self.shape, self.ndim = self.arrays[0].shape, self.arrays[0].ndim
        self.dtype = self.arrays[0].dtype

    def _map(self, function: Callable[[Array], Array]) -> "Fields":
        return Fields(map(function, self.arrays))

    def __getitem__(self, key: Any) -> "Fields":
        return self._map(lambda x: x[key])

    def __setitem__(self, key: Any, fill: bool) -> None:
        for array in self.arrays:
            array[key] = fill

    def reshape(self, shape: Shape, **options: Any) -> "Fields":
        return self._map(lambda x: x.reshape(shape, **options))

    def squeeze(self, axis: int) -> "Fields":
        return self._map(lambda x: x.squeeze(axis))

    def astype(self, dtype: np.dtype[Any], copy: bool) -> "Fields":
        """flox casts to `self.dtype` before it fills. Each field keeps its own."""
        assert dtype == self.dtype
        return self

    def __array_function__(self, func: Any, types: Any, args: Any, options: Any) -> "Fields":
        if func is not np.concatenate:
            return self._map(lambda x: func(x, *args[1:], **options))
        columns = zip(*(fields_of(x, len(self.arrays)) for x in args[0]), strict=True)
        return Fields(_concatenate(x, options["axis"]) for x in columns)

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(
            "the partial results of this reduction of kernelops.flox cannot be made sparse; "
            "leave out the array_type of reindex, or use flox's own reduction"
        )

    def __sizeof__(self) -> int:
        """Dask's workers use this size when they decide what to spill to disk."""
        return sum(x.nbytes for x in self.arrays)


def fields_of(partial: Fields | Array, count: int) -> tuple[Array, ...]:
    """For a block without groups, flox calls no kernel, and makes a plain array of the fill."""
    return partial.arrays if isinstance(partial, Fields) else (partial,) * count


def _concatenate(arrays: Iterable[Array], axis: int) -> Array:
    """A new axis goes outermost in memory, where NumPy reduces it several times as fast."""
    return np.moveaxis(np.concatenate([np.moveaxis(x, axis, 0) for x in arrays]), 0, axis)
