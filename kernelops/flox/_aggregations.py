"""Each kind of reduction as a `flox.Aggregation`, with the fills and dtypes of flox's own."""

from functools import partial
from typing import Any

import flox
import numpy as np
from flox.aggregations import argreduce_preprocess, quantile_new_dims_func
from flox.xrdtypes import INF, NA, NINF

from .._types import Array
from . import _states
from ._blocks import Kernel, Named
from ._fields import Fields, fields_of

# Under these names flox would first sort a copy of each block, or always read it a second time to
# count its values.
_RENAMED = ("median", "nanmedian", "quantile", "nanquantile", "nanmin", "nanmax")


class Reduction(Named, flox.Aggregation):  # type: ignore[misc]
    def __init__(self, name: str, **steps: Any) -> None:
        self.flox_name = name
        steps = {"numpy": Kernel(name), "chunk": Kernel(name, is_partial=True), **steps}
        super().__init__(f"kernelops_{name}" if name in _RENAMED else name, **steps)

    def __setattr__(self, name: str, value: Any) -> None:
        """For `min_count` or a fill, flox appends its count "nanlen" to our kernels. Swap in ours,
        which is ten times as fast, except in argmin and argmax, where flox looks for that name."""
        if name in ("numpy", "chunk") and self.reduction_type == "reduce":
            value = tuple(Kernel("count") if x == "nanlen" else x for x in value)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"kernelops.flox.{self.flox_name}"

    def __dask_tokenize__(self) -> object:
        """flox's token omits `finalize_kwargs` and `min_count`, so Dask would take two variances
        for the same task even if their `ddof` differs."""
        from dask.base import tokenize

        settings = self.fill_value, self.dtype, self.finalize_kwargs, self.min_count
        return repr(self), tokenize(*settings)


def count() -> Reduction:
    dtypes = {"dtypes": np.intp, "final_dtype": np.intp}
    return Reduction("count", combine="sum", fill_value=0, final_fill_value=0, **dtypes)


def total(name: str) -> Reduction:
    method, absent = name.removeprefix("nan"), 1 if name == "prod" else NA
    return Reduction(
        name, combine=method, fill_value=int(method == "prod"), final_fill_value=absent
    )


def statistic(name: str) -> Reduction:
    method = name.removeprefix("nan")
    order, merge = (1, _states.merge_means) if method == "mean" else (2, _states.merge_variances)
    return Reduction(
        name,
        chunk=partial(_states.moments, order, name != method),
        combine=partial(_states.combine, merge),
        finalize=partial(_states.finish, method),
        fill_value=False,
        final_fill_value=NA if method == "mean" else np.nan,
        final_dtype=np.floating,
    )


def extreme(name: str) -> Reduction:
    worst = NINF if name == "max" else INF
    return Reduction(name, combine=name, fill_value=worst, preserves_dtype=True)


class NanExtreme(Reduction):
    """nanmin or nanmax. flox's own counts values to find the empty groups, and gives them the
    caller's `fill_value`. Our state marks those groups, so our last step fills them."""

    def __init__(self, name: str) -> None:
        method = name.removeprefix("nan")
        super().__init__(
            name,
            numpy=self._whole,
            chunk=partial(_states.extremes, method, True),
            combine=partial(_states.combine, partial(_states.merge_extremes, method)),
            finalize=self._filled,
            fill_value=False,
            preserves_dtype=True,
        )

    def _whole(self, ids: Array, array: Array, **options: Any) -> Array:
        if array.dtype.kind in "OSTU":
            return Kernel(self.flox_name)(ids, array, **options)
        return self._filled(self.chunk[0](ids, array, **options))

    def _filled(self, states: Fields | Array) -> Array:
        is_present, values = fields_of(states, 2)
        with np.errstate(invalid="ignore"):
            values = values.astype(self.dtype["final"])
        asked = self.fill_value["user"]
        values[~is_present] = asked if asked and asked != NA else self.fill_value[self.name]
        return values


def position(name: str) -> Reduction:
    """Build argmin or argmax. flox wants one kernel for the extremes and one for positions."""
    method = name[-3:]
    merge = partial(_states.combine, partial(_states.merge_extremes, method))
    return Reduction(
        name,
        preprocess=argreduce_preprocess,
        chunk=(partial(_states.extremes, method, name.startswith("nan")), Kernel(name)),
        combine=(merge, partial(_states.best_part, method)),
        finalize=_position_alone,
        reduction_type="argreduce",
        fill_value=(False, 0),
        final_fill_value=-1,
        dtypes=(None, np.intp),
        final_dtype=np.intp,
    )


def _position_alone(extremes: Fields, positions: Array) -> Array:
    return positions


def end(name: str) -> Reduction:
    """Build first or last. As in flox, blocks merge only if NaN is skipped, since NaN marks a group
    that a block lacks."""
    if name.startswith("nan"):
        return Reduction(name, combine=name, fill_value=NA, preserves_dtype=True)
    return Reduction(name, chunk=None, combine=None, preserves_dtype=True)


def quantile(name: str) -> Reduction:
    """A quantile has no state of a fixed size, so each group must lie within one block."""
    steps: dict[str, Any] = {"final_dtype": np.floating}
    if name.endswith("quantile"):
        steps = {"final_dtype": np.float64, "new_dims_func": quantile_new_dims_func}
    return Reduction(name, chunk=None, combine=None, fill_value=NA, **steps)
