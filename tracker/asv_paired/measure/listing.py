"""Adds to asv's list of benchmarks the attributes that it would drop without a word.

asv lists only the attributes of a function, and only those that are lists, numbers or text. Users
also write a tuple or a NumPy array, and set an attribute on the class, as they do with `params`.
"""

from __future__ import annotations

import difflib
from typing import Any

HIGHER_IS_BETTER = "higher_is_better"
AMOUNTS = ("bytes_processed", "items_processed", "flops")
# "flops" is left out of the search for misspellings: a suite's own `gflops` would pass for one.
LONG_NAMES = (HIGHER_IS_BETTER, *AMOUNTS[:2])
# One or two wrong letters in a name of this length.
MIN_LIKENESS = 0.85


def add_attributes(benchmark: Any) -> Any:
    """Return one of asv_runner's benchmarks, changed in place."""
    function, owner = benchmark.func, getattr(benchmark.func, "__self__", None)
    vars(benchmark).update(getattr(owner, "benchmark_attributes", dict)())
    for name in (HIGHER_IS_BETTER, *AMOUNTS):
        if (value := declared(benchmark, name)) is not None:
            setattr(benchmark, name, _as_json(value))
    misspelt = {
        x: "flops" for x in dir(function) if x != "flops" and x.lower() in ["flop", "flops"]
    }
    for name in {*dir(function), *dir(owner)}.difference(LONG_NAMES):
        for meant in difflib.get_close_matches(name.lower(), LONG_NAMES, 1, MIN_LIKENESS):
            # A longer name, such as n_items_processed, is the project's own, and so is a method.
            is_own = meant in name.strip("s") or callable(getattr(owner, name, None))
            if not (is_own or name.startswith("_")):
                misspelt[name] = meant
    if misspelt:
        benchmark.misspelt = misspelt
    return benchmark


def declared(benchmark: Any, name: str) -> Any:
    """The function's attribute; or else that of its class, if it suits this kind of benchmark."""
    is_time = benchmark.unit == "seconds"
    suits = benchmark.type == "track" and not is_time if name == HIGHER_IS_BETTER else is_time
    inherited = getattr(getattr(benchmark.func, "__self__", None), name, None) if suits else None
    return getattr(benchmark.func, name, None if callable(inherited) else inherited)


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return _as_json(value.tolist())
    if isinstance(value, (list, tuple, range)):
        return list(map(_as_json, value))
    return value if isinstance(value, (str, int, float)) else {"type": type(value).__name__}
