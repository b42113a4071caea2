"""Ids that are checked once, for many reductions."""

from __future__ import annotations

from datetime import date, timedelta
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..._types import Array
from ..back_ends import CheckedIds
from ..device import back_end
from ..inputs.labels import Labels, labels_of
from ..inputs.pickles import check_state
from ..inputs.scalars import as_count
from .methods import Call, call_expand, call_method
from .owned_ids import copy_of_ids, copy_of_offsets, kept

Fill: TypeAlias = SupportsFloat | np.datetime64 | np.timedelta64 | date | timedelta | None


class Segments:
    """The segment of each row, for any number of reductions.

    It owns a copy of the ids and never changes, so threads may share it, and it can be pickled.
    It sorts them, once, when a reduction gains from that.

    Parameters
    ----------
    ids : array_like of int
        One for each row, in any order. A negative id drops its row. If it has labels, as a pandas
        column does, data with other labels is refused.
    num_segments : int, optional
        Rows of a result. The default is the largest id + 1.

    Examples
    --------
    >>> s = Segments([1, 0, 1, -1])
    >>> s.sizes, s.sum([1.0, 5.0, 3.0, 9.0])
    (array([1, 2]), array([5., 4.]))
    """

    __slots__ = ("__weakref__", "_ids", "_labels")
    __module__ = "kernelops"  # Pickles hold this name.
    _ids: CheckedIds
    _labels: Labels

    def __init__(self, ids: ArrayLike, num_segments: SupportsIndex | None = None) -> None:
        self._ids = kept(copy_of_ids(ids, num_segments))
        self._labels = () if type(ids) is np.ndarray else labels_of(ids)

    @classmethod
    def from_offsets(cls, offsets: ArrayLike) -> Segments:
        """Segment i has the rows from ``offsets[i]`` up to ``offsets[i + 1]``, as in CSR.

        Examples
        --------
        >>> Segments.from_offsets([0, 2, 2, 3]).sum([1, 2, 4])
        array([3, 0, 4])
        """
        segments = cls.__new__(cls)
        segments._ids, segments._labels = kept(copy_of_offsets(offsets)), ()
        return segments

    @property
    def num_segments(self) -> int:
        """Rows of a result."""
        return self._ids.segments

    @property
    def sizes(self) -> Array:
        """The number of rows in each segment, as a new array."""
        with back_end(ids=self._ids.source):
            sizes = self._ids.sizes().copy()
        self._ids.protect()
        return sizes

    def expand(
        self,
        rows: ArrayLike,
        *,
        axis: SupportsIndex = 0,
        out: Array | None = None,
        fill_value: Fill = None,
    ) -> Array:
        """Give each id its segment's row of `rows`. A dropped one gets `fill_value`, or 0.

        Examples
        --------
        >>> Segments([1, 0, 1, -1]).expand([10, 20])
        array([20, 10, 20,  0])
        """
        return call_expand(self._ids, rows, axis, out, fill_value)

    def sum(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        accumulate: bool = False,
        *,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Sum each segment. Integers widen to 64 bits, as in `numpy.sum`.

        Parameters
        ----------
        data : array_like
            A row for each id, or with `indices` a table to take rows from.
        indices : array_like of int, optional
            For each id, its row of `data`.
        weights : array_like, optional
            A real factor for each id. Further axes line up with those of `data`, from the left:
            weights of (ids, heads) go with data of (rows, heads, features).
        axis : int
            The axis of `data` along which its rows lie.
        skipna : bool
            Leave out each NaN and each null. Otherwise it spreads to its segment's result.
        dtype : dtype, optional
            That of the result. An integer total that does not fit it is an `OverflowError`.
        out : ndarray, optional
            Receives the result. After an error it is unchanged. For an integer total it may have
            any integer dtype that the total fits.
        accumulate : bool
            Combine the result with what `out` holds.
        fill_value : number, optional
            The result of a segment that has no rows, or with `skipna` nothing but NaN.
        check : bool
            False spares a GPU the wait for the check of `indices`. The CPU always checks.

        Examples
        --------
        >>> Segments([0, 0, 1]).sum([1.0, 10.0], indices=[0, 1, 1], weights=[1, 2, -1])
        array([ 21., -10.])
        """
        call = Call(data, indices, weights, axis, skipna, dtype, fill_value, check, accumulate)
        return call_method(self._ids, self._labels, "sum", out, call)

    def mean(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        *,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Average each segment. An empty one gives NaN.

        The parameters are those of `sum`. With `weights` it divides by their sum.

        Examples
        --------
        >>> Segments([0, 0, 1]).mean([1.0, np.nan, np.nan], skipna=True)
        array([ 1., nan])
        """
        call = Call(data, indices, weights, axis, skipna, dtype, fill_value, check)
        return call_method(self._ids, self._labels, "mean", out, call)

    def prod(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        accumulate: bool = False,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Multiply each segment. An empty one gives 1. The parameters are those of `sum`.

        Examples
        --------
        >>> Segments([0, 0, 2]).prod([2, 3, 4])
        array([6, 1, 4])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check, accumulate)
        return call_method(self._ids, self._labels, "prod", out, call)

    def max(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        accumulate: bool = False,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the highest value of each segment. The parameters are those of `sum`.

        An empty segment gives NaN. Integers have none, so there it needs a `fill_value`.

        Examples
        --------
        >>> Segments([0, 0, 2]).max([2, 3, 4], fill_value=0)
        array([3, 0, 4])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check, accumulate)
        return call_method(self._ids, self._labels, "max", out, call)

    def min(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        accumulate: bool = False,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the lowest value of each segment. The parameters are those of `sum`.

        An empty segment gives NaN. Integers have none, so there it needs a `fill_value`.

        Examples
        --------
        >>> Segments([0, 0, 2]).min([2, 3, 4], fill_value=0)
        array([2, 0, 4])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check, accumulate)
        return call_method(self._ids, self._labels, "min", out, call)

    def count(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = True,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        accumulate: bool = False,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Count the values of each segment that are not NaN. The parameters are those of `sum`.

        Examples
        --------
        >>> Segments([0, 0, 1]).count([1.0, np.nan, np.nan])
        array([1, 0])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check, accumulate)
        return call_method(self._ids, self._labels, "count", out, call)

    def var(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        ddof: SupportsFloat = 0,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the variance of each segment. The other parameters are those of `sum`.

        The squared deviations are divided by their number less `ddof`. Where that is not above 0,
        the result is NaN.

        Examples
        --------
        >>> Segments([0, 0, 1]).var([1e9 + 1, 1e9 + 3, 5], ddof=1)
        array([ 2., nan])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check, ddof=ddof)
        return call_method(self._ids, self._labels, "var", out, call)

    def std(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        ddof: SupportsFloat = 0,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the standard deviation of each segment: the square root of its `var`.

        Examples
        --------
        >>> Segments([0, 0, 1]).std([1, 5, 7])
        array([2., 0.])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check, ddof=ddof)
        return call_method(self._ids, self._labels, "std", out, call)

    def moments(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        order: SupportsIndex = 2,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        out: Array | None = None,
        check: bool = True,
    ) -> Array:
        """Return what `mean` and `var` are made from, in one pass, so that parts can be merged.

        The result is in double precision, and has a new first axis. With ``order=1`` that holds
        each segment's `count` and `sum`. With ``order=2`` it holds `count`, `sum`, `squares` and
        `shift`: the mean is ``shift + sum / count``, and the variance is ``squares / count``. The
        shift is some number near the segment's values, which keeps the digits that their mean
        would lose. An empty segment gives zeros. The other parameters are those of `sum`.

        Examples
        --------
        >>> count, total, squares, shift = Segments([0, 0, 1]).moments([1, 5, 7])
        >>> shift + total / count, squares / count
        (array([3., 7.]), array([4., 0.]))
        """
        if (highest := as_count(order, "order", minimum=1)) > 2:
            raise ValueError(f"order must be 1 or 2, not {highest}")
        reduction = "mean_moments" if highest == 1 else "var_moments"
        call = Call(data, indices, None, axis, skipna, None, None, check)
        return call_method(self._ids, self._labels, reduction, out, call)

    def median(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the median of each segment: its `quantile` at 0.5.

        Examples
        --------
        >>> Segments([0, 0, 1, 0]).median([9, 1, 5, 2])
        array([2., 5.])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check)
        return call_method(self._ids, self._labels, "quantile", out, call)

    def quantile(
        self,
        data: ArrayLike,
        q: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the value below which a share `q` of each segment lies.

        It interpolates linearly, as `numpy.quantile` does by default. For a vector `q`, the result
        has a new first axis. An empty segment gives NaN. The other parameters are those of `sum`.

        Examples
        --------
        >>> Segments([0, 0, 1]).quantile([0, 8, 5], [0.25, 1])
        array([[2., 5.],
               [8., 5.]])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check, q=q)
        return call_method(self._ids, self._labels, "quantile", out, call)

    def first(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the first value of each segment, or with `skipna` the first that is not missing.

        An empty segment gives what it does in `max`. The parameters are those of `sum`.

        Examples
        --------
        >>> Segments([0, 1, 0]).first([np.nan, 5.0, 2.0], skipna=True)
        array([2., 5.])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check)
        return call_method(self._ids, self._labels, "first", out, call)

    def last(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the last value of each segment, in the way of `first`.

        Examples
        --------
        >>> Segments([0, 1, 0]).last([4, 5, 2])
        array([2, 5])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check)
        return call_method(self._ids, self._labels, "last", out, call)

    def argmax(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the position among the ids of each segment's highest value.

        A tie gives its first position, and an empty segment -1. Without `skipna`, the first NaN
        wins. The parameters are those of `sum`.

        Examples
        --------
        >>> Segments([2, 0, 0]).argmax([9, 4, 4])
        array([ 1, -1,  0])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check)
        return call_method(self._ids, self._labels, "argmax", out, call)

    def argmin(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return the position among the ids of each segment's lowest value.

        A tie gives its first position, and an empty segment -1. Without `skipna`, the first NaN
        wins. The parameters are those of `sum`.

        Examples
        --------
        >>> Segments([2, 0, 0]).argmin([9, 4, 4])
        array([ 1, -1,  0])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check)
        return call_method(self._ids, self._labels, "argmin", out, call)

    def softmax(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        check: bool = True,
    ) -> Array:
        """Return ``exp(x)`` over its segment's sum, with a row for each id.

        A dropped row gives 0. With `skipna` a NaN stays, and spoils no other row. The parameters
        are those of `sum`.

        Examples
        --------
        >>> Segments([0, 1, 0]).softmax([1000.0, -5.0, 1000.0])
        array([0.5, 1. , 0.5])
        """
        call = Call(data, indices, None, axis, skipna, dtype, None, check)
        return call_method(self._ids, self._labels, "softmax", out, call)

    def logsumexp(
        self,
        data: ArrayLike,
        indices: ArrayLike | None = None,
        *,
        axis: SupportsIndex = 0,
        skipna: bool = False,
        dtype: DTypeLike | None = None,
        out: Array | None = None,
        fill_value: Fill = None,
        check: bool = True,
    ) -> Array:
        """Return ``log(sum(exp(x)))`` of each segment, without overflow.

        An empty one gives -inf. The parameters are those of `sum`.

        Examples
        --------
        >>> Segments([0, 0], num_segments=2).logsumexp([1000.0, -np.inf])
        array([1000.,  -inf])
        """
        call = Call(data, indices, None, axis, skipna, dtype, fill_value, check)
        return call_method(self._ids, self._labels, "logsumexp", out, call)

    def __repr__(self) -> str:
        return f"<Segments: {self._ids.count} rows in {self.num_segments} segments>"

    def __getstate__(self) -> dict[str, Any]:
        if self._ids.offsets is not None:
            return {"offsets": self._ids.offsets}
        labels = {"labels": self._labels} if self._labels else {}
        return {"ids": self._ids.keys, "num_segments": self.num_segments, **labels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_state(state, "Segments", {"ids", "num_segments"}, {"offsets"})
        if "offsets" in state:
            self._ids = kept(copy_of_offsets(state["offsets"]))
        else:
            self._ids = kept(copy_of_ids(state["ids"], state["num_segments"]))
        self._labels = state.get("labels", ())


def checked_ids_of(segments: Segments) -> CheckedIds:
    """Return the private ids of `segments`, for adapters such as `kernelops.torch`."""
    return segments._ids
