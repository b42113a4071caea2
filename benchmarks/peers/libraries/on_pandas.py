from typing import Any

import numpy as np
import pandas as pd

from ...suite.harness import Case
from . import Formulations

VERSION = pd.__version__


def formulations(case: Case, inputs: tuple[Any, ...]) -> Formulations:
    """A categorical key spares pandas the hashing of the ids."""
    values, ids, count = inputs
    column, groups = pd.Series(values), pd.RangeIndex(count)
    key = pd.Categorical.from_codes(ids, groups)
    if case.job != "nanargmax":
        statistic = case.job.removeprefix("nan")
        return {"groupby": lambda: column.groupby(key, observed=False).agg(statistic).to_numpy()}

    def positions() -> Any:
        present = column.notna().to_numpy()  # idxmax refuses a group of nothing but NaN.
        found = column[present].groupby(key[present], observed=True).idxmax()
        result = np.full(count, -1)
        result[found.index.codes] = found.to_numpy()
        return result

    return {"groupby": positions}
