"""One library's side of a comparison. Its fork server imports it, and makes each case's inputs."""

import contextlib
import functools
import importlib
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from asv_paired.measure.worker import Workload

from ..suite.harness import Case, checks
from ..suite.harness.case import seeded
from ..suite.harness.config import timed_loop
from ..suite.packed_matmul import Packing
from .cases import all_cases
from .libraries import WIDER, Formulations, packed_as


def version(library: str) -> str:
    """Return the library's version, or "" if it is not installed."""
    try:
        return str(_module(library).VERSION)
    except ImportError:
        return ""


def load(name: str) -> None:
    _load.cache_clear()  # The last case's inputs go before the next one's come.
    _load(name)


def formulations(library: str, name: str) -> list[str]:
    return list(_formulations(library, name))


@contextlib.contextmanager
def open_formulation(library: str, name: str, way: str, check: bool) -> Iterator[Workload]:
    case, inputs = _load(name)
    # Before any thread starts: TensorFlow and JAX cannot change their count afterwards.
    if case.threads == 1 and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    call = _formulations(library, name)[way]
    result = call()  # The first call may compile.
    if check:
        # A peer must compute the same thing, but need not round as well as we do.
        slack = 100 if packed_as(case) in (None, "float32") else 2**13
        with checks.tolerance(1 if library == "kernelops" else slack):
            fetch = getattr(_module(library), "fetch", np.asarray)
            # PyTorch's product of half precision is half precision, and ours is float32.
            case.verify(
                result, (lambda x: fetch(x).astype("f")) if packed_as(case) else fetch, inputs
            )
    del result
    yield Workload(timed_loop(call))


def error_of_product(library: str, name: str, way: str) -> float:
    """Return the error relative to the exact product, in the 2-norm."""
    _, (a, b) = _load(name)
    result, exact = _formulations(library, name)[way](), a.astype(float) @ b
    return float(np.linalg.norm(result - exact) / np.linalg.norm(exact))


def _formulations(library: str, name: str) -> Formulations:
    case, inputs = _load(name)
    if library in WIDER:
        case = replace(case, prepare=Packing(library))
    return dict(_module(library).formulations(case, inputs))


def _module(library: str) -> Any:
    module = "kernelops" if library in WIDER else library
    return importlib.import_module(f"{__package__}.libraries.on_{module}")


@functools.cache
def _load(name: str) -> tuple[Case, tuple[Any, ...]]:
    case = _cases()[name]
    return case, seeded(case.inputs)


@functools.cache
def _cases() -> dict[str, Case]:
    return {named.name: named.case for named in all_cases()}
