"""Whole jobs on segments, over more shapes than the suite tracks."""

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..suite import embedding_tables, group_by, scatters
from ..suite.harness import Array, Case, Work, checks, dimensions, uniform
from ..suite.harness.segments import skewed_ids

# Rows, columns, and the numbers of segments. No result is larger than 128 MB.
SCATTERS = [
    (3_000_000, 1, (1000, 100_000, 2_000_000)),
    (1_000_000, 4, (1000, 100_000, 2_000_000)),
    (400_000, 32, (1000, 100_000, 1_000_000)),
    (200_000, 128, (1000, 20_000, 200_000)),
]
PATTERNS = ("uniform", "skewed", "by_frequency")
GROUPS = (100, 10_000, 1_000_000)
STEPS = ("10000x16>512", "50000x64>512", "200000x128>4096")
BAGS = ("200000x16>10000", "100000x64>50000", "100000x64>2000", "50000x256>1000")
GRAPHS = ("200000x8x8>20000", "500000x4x16>50000", "200000x4x32>10000")


def jobs() -> Iterator[tuple[str, str, Case]]:
    """Each one's family, the rest of its name, and its case."""
    for family in ("unsorted_sums", "prepared_sums"):
        for rows, columns, counts in SCATTERS:
            for shape in (f"{rows}x{columns}>{count}" for count in counts):
                for ids in PATTERNS:
                    case = scatters.scatter_case(shape, ids, prepared=family == "prepared_sums")
                    yield family, f"{shape} {ids}", case
    for shape in (f"5000000>{count}" for count in GROUPS):
        for statistic in group_by.OPTIONS:
            yield "missing_values", f"{shape} {statistic}", group_by.group_by_case(shape, statistic)
    for shape in STEPS:
        yield "embedding_steps", shape, embedding_tables.step_case(shape)
    for shape in BAGS:
        for dtype in ("float16", "bfloat16"):
            yield "bags_of_halves", f"{shape} {dtype}", embedding_tables.half_bag_case(shape, dtype)
    for shape in GRAPHS:
        yield "attention_steps", shape, attention_step(shape)


def attention_step(shape: str) -> Case:
    """A shape reads "edges x heads x features > nodes"."""
    edges, heads, features, nodes = dimensions(shape.replace(">", "x"))
    width = heads * features

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        shapes = (nodes, width), (width, width), (2, heads, features)
        ends = (skewed_ids(rng, edges, nodes).astype(np.int64) for _ in range(2))
        return *(uniform(rng, x) for x in shapes), *ends

    def check(result: tuple[Array, ...], *arrays: Array) -> None:
        model = _model()
        wide = (model.torch.tensor(x.astype("d") if x.dtype == "f" else x) for x in arrays)
        for own, exact in zip(result, model.step(model.attend_with_torch, *wide), strict=True):
            checks.close(own, exact.numpy(), own.dtype, 1e-3 * float(exact.abs().max()))

    def program(*arrays: Array) -> "partial[Any]":
        model = _model()
        return partial(model.step, model.attend_with_kernelops, *map(model.torch.tensor, arrays))

    work = Work(edges, "items", 6 * edges * width, 4 * nodes * width + 16 * edges, 0)
    return Case(
        "attention_step", inputs, check, work, program=program, needs="Segments", peers=("torch",)
    )


def _model() -> Any:
    """It imports PyTorch."""
    return importlib.import_module(f"{__package__}.libraries.attention")
