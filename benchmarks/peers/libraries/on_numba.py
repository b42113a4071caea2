from functools import partial
from typing import Any

import numba
import numpy as np

from ...suite.harness import Array, Case
from . import Formulations

VERSION = numba.__version__
# Numba's default threads do not survive the fork that starts each run.
numba.config.THREADING_LAYER = "workqueue"


@numba.njit(cache=True)
def _add(totals: Array, data: Array, ids: Array) -> None:
    if data.shape[1] == 1:
        flat, column = totals.ravel(), data.ravel()
        for i, key in enumerate(ids):
            if key >= 0:
                flat[key] += column[i]
        return
    for i, key in enumerate(ids):
        if key >= 0:
            for j in range(data.shape[1]):  # A view of each row would cost more than its sum.
                totals[key, j] += data[i, j]


@numba.njit(cache=True, parallel=True)
def _add_in_parallel(tables: Array, data: Array, ids: Array) -> None:
    step = -(-len(ids) // len(tables))
    for part in numba.prange(len(tables)):
        rows = slice(part * step, (part + 1) * step)
        _add(tables[part], data[rows], ids[rows])


def _one_table(data: Array, ids: Array, count: int) -> Array:
    totals = np.zeros((count, data.shape[1]), data.dtype)  # NumPy asks for huge pages.
    _add(totals, data, ids)
    return totals


def _table_per_thread(data: Array, ids: Array, count: int) -> Array:
    tables = np.zeros((numba.get_num_threads(), count, data.shape[1]), data.dtype)
    _add_in_parallel(tables, data, ids)
    result: Array = tables[0]
    for table in tables[1:]:
        result += table
    return result


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    return {"loop": partial(_one_table, *inputs), "prange": partial(_table_per_thread, *inputs)}
