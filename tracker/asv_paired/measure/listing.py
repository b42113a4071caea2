"""Mends asv's list of benchmarks, and adds the attributes that it would drop without a word.

asv lists only the attributes of a function, and only those that are lists, numbers or text. Users
also write a tuple or a NumPy array, and set an attribute on the class, as they do with `params`.
"""

from __future__ import annotations

import difflib
import hashlib
import inspect
import re
import sys
from typing import Any

HIGHER_IS_BETTER = "higher_is_better"
AMOUNTS = ("bytes_processed", "items_processed", "flops")
# "flops" is left out of the search for misspellings: a suite's own `gflops` would pass for one.
LONG_NAMES = (HIGHER_IS_BETTER, *AMOUNTS[:2])
# This similarity allows one or two wrong letters in one of LONG_NAMES.
MIN_LIKENESS = 0.85


def add_attributes(benchmark: Any) -> Any:
    """Add the tracker's attributes to an asv_runner benchmark, and return the same object."""
    function, owner = benchmark.func, getattr(benchmark.func, "__self__", None)
    vars(benchmark).update(getattr(owner, "benchmark_attributes", dict)())
    _key_cache_by_class(benchmark)
    _refuse_imported_version(benchmark)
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


def _key_cache_by_class(benchmark: Any) -> None:
    """Give each class its own inherited `setup_cache`: asv keys it by source line alone."""
    if inspect.ismethod(method := benchmark._setup_cache):
        owner = method.__self__ if inspect.isclass(method.__self__) else type(method.__self__)
        if "setup_cache" not in vars(owner):
            benchmark.setup_cache_key += f":{benchmark.name.rpartition('.')[0]}"


def _refuse_imported_version(benchmark: Any) -> None:
    """Keep asv from taking a `version` from `from mylib import *` for the benchmark's version.

    The text of a function or a module has an address or a path, and so starts a new series with
    each run. The library's own version number starts one with each release.
    """
    *own, module = benchmark._attr_sources
    version = getattr(module, "version", None)
    if version is None or any(getattr(x, "version", None) is not None for x in own):
        return
    if callable(version) or inspect.ismodule(version):
        benchmark.version = hashlib.sha256(benchmark.code.encode()).hexdigest()
        return
    package = module.__name__.partition(".")[0]
    suite = (y for x, y in list(sys.modules.items()) if x.partition(".")[0] == package)
    holders = (x for x in suite if getattr(x, "version", None) is version)
    if not any(re.search(r"(?m)^\s*version\s*[:=]", source_of(x)) for x in holders):
        benchmark.imported_version = str(version)


def source_of(code: Any) -> str:
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):
        return ""


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return _as_json(value.tolist())
    if isinstance(value, (list, tuple, range)):
        return list(map(_as_json, value))
    return value if isinstance(value, (str, int, float)) else {"type": type(value).__name__}
