from typing import Any

import polars as pl

from ...suite.harness import Case
from . import Formulations

VERSION = pl.__version__


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    """polars returns its groups in any order, and is not timed for sorting them."""
    values, ids, _ = inputs
    frame = pl.DataFrame({"id": ids, "value": values})
    statistic = getattr(pl.col("value"), case.job)()
    return {
        "group_by": lambda: frame.group_by("id").agg(statistic),
        "lazy": frame.lazy().group_by("id").agg(statistic).collect,
    }


def fetch(result: Any) -> Any:
    return result.sort("id")["value"].to_numpy()
