"""The cases to compare: the suite's on the CPU, and some sets that are too large to track."""

import importlib
import itertools
import math
import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from asv_paired.selection import is_asked_for

from .. import suite
from ..suite import linear_systems, matmul, matrix_inverse, packed_matmul
from ..suite.harness import Case, KernelBenchmark
from .jobs import jobs
from .libraries import PEERS, packed_as

PIVOTING_SIZES = (2, 3, 4, 5, 6, 8, 11, 13, 16, 20, 24, 27, 32, 41, 48, 64)
SYSTEMS = {
    "small_systems": ("100000x2x2", "10000x4x4", "10000x9x9", "1000x16x16", "1000x32x32"),
    "one_system": ("64x64", "256x256", "1024x1024"),
}
# In half precision, these weights take 64 to 74 MiB.
BEYOND_THE_CACHE = ("1x768x50304", "1x4096x8192")
# The layers of small language models, from one token to a batch of them.
INT8_SHAPES = [f"{m}x{size}" for size in ("768x3072", "2048x2048", "768x50304") for m in (1, 4, 32)]
INT8_SHAPES += ["2x1024x1024", "8x3072x768", "128x768x3072"]

# Unpacked products of a few dozen rows.
FEW_ROWS = (
    "16x512x512",
    "20x20000x200",
    "24x300x3000",
    "32x1024x1024",
    "40x2000x400",
    "48x768x768",
)
FEW_ROWS_KINDS = ("NT float32", "TN float32", "NT float64", "NN complex64", "NT complex64")


@dataclass(frozen=True)
class NamedCase:
    family: str
    name: str
    case: Case
    on_request: tuple[str, ...] = ()  # words, all of which a filter must hold to select it
    peers: tuple[str, ...] = PEERS


def select(pattern: str, device: str = "cpu") -> list[NamedCase]:
    return [
        named
        for named in all_cases(device)
        if re.search(pattern, named.name)
        and is_asked_for(named.name.split(), named.on_request, [pattern])
    ]


def all_cases(device: str = "cpu") -> Iterator[NamedCase]:
    yield from _suite_cases(device)
    rng = np.random.default_rng(0)
    for index in range(200):
        shape, dtype = random_shape(rng, index // 4), matmul.DTYPES[index % 4]
        name = f"random_products {shape} {dtype}"
        yield NamedCase("random_products", name, matmul.product(shape, dtype), ("random_products",))
    for dtype in matmul.DTYPES:
        for n in PIVOTING_SIZES:
            shape = f"{min(10_000, 1_000_000 // n**2)}x{n}x{n}"
            case = matrix_inverse.pivoting_case(shape, dtype)
            yield NamedCase("pivoting", f"pivoting {shape} {dtype}", case, ("pivoting",))
    for shape, kind in itertools.product(FEW_ROWS, FEW_ROWS_KINDS):
        case = matmul.product(*f"{shape} {kind}".rsplit(" ", 1))
        yield NamedCase("few_rows", f"few_rows {shape} {kind}", case, ("few_rows",))
    for family, shapes in SYSTEMS.items():
        for words in itertools.product(linear_systems.OPERATIONS, shapes, ("float32", "float64")):
            name, case = " ".join([family, *words]), linear_systems.system_case(*words)
            yield NamedCase(family, name, case, (family,))
    for dtype in ("float16", "bfloat16"):
        for shape in BEYOND_THE_CACHE:
            name, case = (
                f"halved_weights {shape} {dtype}",
                packed_matmul.packed_product(shape, dtype),
            )
            yield NamedCase("halved_weights", name, case, peers=("float32",))
    for peer in ("onnxruntime", "float16"):
        for shape in INT8_SHAPES:
            family, case = f"int8_against_{peer}", packed_matmul.packed_product(shape, "int8")
            yield NamedCase(family, f"{family} {shape}", case, (family,), (peer,))
    for family, label, case in jobs():
        yield NamedCase(family, f"{family} {label}", case, (family,), _peers_of(case))


def random_shape(rng: np.random.Generator, turn: int) -> str:
    """The classes take turns. Within one, each size is log-uniform between its bounds."""
    one, few, small, many = (1, 1), (2, 32), (2, 64), (200, 4000)
    classes = [
        (few, many, many),
        (many, many, few),
        (many, few, many),
        (small, (10_000, 200_000), small),
        (one, (30, 4000), (30, 4000)),
        ((30, 4000), (30, 4000), one),
        ((30, 3000), one, (30, 3000)),
        (small, small, small),
        ((100, 5000), (2, 16), (2, 16), (2, 16)),
    ]
    bounds = classes[turn % len(classes)]
    sizes = (round(math.exp(rng.uniform(math.log(low), math.log(high)))) for low, high in bounds)
    return f"{'x'.join(map(str, sizes))} {rng.choice(matmul.LAYOUTS)}"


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
