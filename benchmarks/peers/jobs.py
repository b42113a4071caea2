"""Whole jobs on segments, over more shapes than the suite tracks."""

import itertools
from collections.abc import Iterator

from ..suite import embedding_tables, group_by, scatters
from ..suite.harness import Case
from . import training_cases

# Rows, columns, and the numbers of segments. No result is larger than 128 MB.
SCATTERS = [
    (3_000_000, 1, (1000, 100_000, 2_000_000)),
    (1_000_000, 4, (1000, 100_000, 2_000_000)),
    (400_000, 32, (1000, 100_000, 1_000_000)),
    (200_000, 128, (1000, 20_000, 200_000)),
]
PATTERNS = ("uniform", "skewed", "by_frequency")
GROUPS = (100, 10_000, 1_000_000)
WEEKS = ("40x90x1456", "12x50x3640")
STEPS = ("10000x16>512", "50000x64>512", "200000x128>4096")
BAGS = ("200000x16>10000", "100000x64>50000", "100000x64>2000", "50000x256>1000")
GRAPHS = ("200000x8x8>20000", "500000x4x16>50000", "200000x4x32>10000")
AGGREGATIONS = ["10000x16>2000", "10000x64>2000", "100000x32>10000", "100000x128>10000"]
AGGREGATIONS += ["1000000x16>100000", "1000000x64>50000"]
GRAPH_LAYERS = [(12_000, 2500), (40_000, 4000), (120_000, 15_000), (400_000, 30_000)]


def jobs() -> Iterator[tuple[str, str, Case]]:
    """Yield each job's family, the rest of its name, and its case."""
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
    for shape in (f"3000000>{count}" for count in (100, 3000, 100_000)):
        yield "medians", shape, group_by.median_case(shape)
    for words in itertools.product(["72x144x1826"], ["mean", "std"], group_by.LAYOUTS):
        yield "last_axis", " ".join(words), group_by.climatology_case(*words)
    for words in itertools.product(WEEKS, ["mean", "std"], group_by.LAYOUTS):
        yield "short_runs", " ".join(words), group_by.climatology_case(*words, is_weekly=True)
    for shape, optimizer in itertools.product(STEPS, ["SGD", "SparseAdam"]):
        yield "sparse_modules", f"{shape} {optimizer}", training_cases.module_step(shape, optimizer)
    for shape in AGGREGATIONS:
        yield "aggregations", shape, training_cases.aggregation(shape, "csr")
    for (edges, nodes), width in itertools.product(GRAPH_LAYERS, (32, 48)):
        shape = f"{edges}x{width}>{nodes}"
        yield "graph_layers", shape, training_cases.aggregation(shape, "csr")
    yield "tiny_graphs", "100x32>30", training_cases.aggregation("100x32>30", "index_add")
    for shape in GRAPHS:
        yield "attention_steps", shape, training_cases.attention_step(shape)
