from functools import partial
from typing import Any

import numba
import numbagg
import numpy as np

from ...suite.harness import Array, Case
from . import Formulations

VERSION = numbagg.__version__
numba.config.THREADING_LAYER = "workqueue"
# Compile in the fork server, so that each run's process inherits the compiled functions.
for _function in (numbagg.group_nanmean, numbagg.group_nanvar, numbagg.group_nanargmax):
    _function(np.ones(2), np.arange(2), num_labels=2)
for _function in (numbagg.group_nanmean, numbagg.group_nanstd):
    _function(np.ones((2, 2, 2), "f"), np.arange(2), axis=-1, num_labels=2)


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    values, ids, count = inputs
    call = partial(getattr(numbagg, f"group_{case.job}"), values, ids, axis=-1, num_labels=count)
    return {"group": partial(_as_places, call) if case.job == "nanargmax" else call}


def _as_places(call: "partial[Array]") -> Array:
    """Convert numbagg's float positions, with NaN for an empty group, to int64 with -1."""
    return np.nan_to_num(call(), copy=False, nan=-1).astype(np.int64)
