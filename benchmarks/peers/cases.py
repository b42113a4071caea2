"""The cases to compare: the suite's on the CPU, and some sets that are too large to track."""

import importlib
import itertools
import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass

from asv_paired.selection import is_asked_for

from .. import suite
from ..suite.harness import Case, KernelBenchmark
from .libraries import PEERS, packed_as
from .sets import ALWAYS, OWN_PEERS, SETS


@dataclass(frozen=True)
class NamedCase:
    family: str
    name: str
    case: Case
    on_request: tuple[str, ...]  # words, all of which a filter must hold to select it
    peers: tuple[str, ...]


def select(pattern: str, device: str = "cpu") -> list[NamedCase]:
    return [
        named
        for named in all_cases(device)
        if re.search(pattern, named.name)
        and is_asked_for(named.name.split(), named.on_request, [pattern])
    ]


def all_cases(device: str = "cpu") -> Iterator[NamedCase]:
    yield from _suite_cases(device)
    for family, (make, *axes) in SETS.items():
        asked = () if family in ALWAYS else (family,)
        for words in itertools.product(*axes):
            case = make(*words)
            peers = OWN_PEERS.get(family) or _peers_of(case)
            yield NamedCase(family, " ".join([family, *words]), case, asked, peers)


def _suite_cases(device: str) -> Iterator[NamedCase]:
    for module in pkgutil.iter_modules(suite.__path__):
        for grid in vars(importlib.import_module(f"{suite.__name__}.{module.name}")).values():
            if not (isinstance(grid, type) and issubclass(grid, KernelBenchmark)):
                continue
            for point in grid.points() if hasattr(grid, "params") else []:
                if point.get("device", "cpu") == device:
                    case = grid().case(*point.values())
                    if (case.peers == () and device == "cpu") or not case.job:
                        continue
                    words = [
                        x if isinstance(x, str) else f"{axis}={x}" for axis, x in point.items()
                    ]
                    words = [word for word in words if word != device]
                    family = f"{module.name} {point.get('dtype', '')}".strip()
                    asked = tuple(word for word in words if word in grid.on_request)
                    name = " ".join([case.job, *words])
                    yield NamedCase(family, name, case, asked, _peers_of(case))


def _peers_of(case: Case) -> tuple[str, ...]:
    if case.peers is not None:
        return case.peers
    if case.job == "unsorted_segment_sum":
        return (*PEERS, "numba")
    if packed_as(case) is None:
        return PEERS
    if packed_as(case) == "int8":
        return ("onnxruntime",)
    return (*PEERS, "onnxruntime") if packed_as(case) == "float32" else ("torch",)
