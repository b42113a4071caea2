"""Sets of cases that are too large for the suite to track."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ..suite import embedding_tables, group_by, linear_systems, matmul, scatters
from ..suite.harness import Case
from ..suite.matrix_inverse import pivoting_case
from ..suite.packed_matmul import packed_product
from . import training_cases

HALF_PRECISION, STATISTICS = ["float16", "bfloat16"], ["mean", "std"]
PIVOTING_SIZES = (2, 3, 4, 5, 6, 8, 11, 13, 16, 20, 24, 27, 32, 41, 48, 64)
BATCHES = [f"{min(10_000, 1_000_000 // n**2)}x{n}x{n}" for n in PIVOTING_SIZES]
# Unpacked products of a few dozen rows.
FEW_ROWS = ["16x512x512", "20x20000x200", "24x300x3000", "32x1024x1024"]
FEW_ROWS += ["40x2000x400", "48x768x768"]
FEW_ROWS_KINDS = ["NT float32", "TN float32", "NT float64", "NN complex64", "NT complex64"]
SMALL_SYSTEMS = ["100000x2x2", "10000x4x4", "10000x9x9", "1000x16x16", "1000x32x32"]
ONE_SYSTEM, REALS = ["64x64", "256x256", "1024x1024"], ["float32", "float64"]
# In half precision, these weights take 64 to 74 MiB.
BEYOND_THE_CACHE = ["1x768x50304", "1x4096x8192"]
# The layers of small language models, from one token to a batch of them.
INT8_SHAPES = [f"{m}x{size}" for size in ("768x3072", "2048x2048", "768x50304") for m in (1, 4, 32)]
INT8_SHAPES += ["2x1024x1024", "8x3072x768", "128x768x3072"]
# By the shape of the data, the numbers of segments. No result is larger than 128 MB.
SEGMENTS = {
    "3000000x1": (1000, 100_000, 2_000_000),
    "1000000x4": (1000, 100_000, 2_000_000),
    "400000x32": (1000, 100_000, 1_000_000),
    "200000x128": (1000, 20_000, 200_000),
}
SCATTERS = [f"{data}>{count}" for data, counts in SEGMENTS.items() for count in counts]
PATTERNS = ["uniform", "skewed", "by_frequency"]
GROUPS = [f"5000000>{count}" for count in (100, 10_000, 1_000_000)]
MEDIANS = [f"3000000>{count}" for count in (100, 3000, 100_000)]
WEEKS = ["40x90x1456", "12x50x3640"]
STEPS = ["10000x16>512", "50000x64>512", "200000x128>4096"]
BAGS = ["200000x16>10000", "100000x64>50000", "100000x64>2000", "50000x256>1000"]
AGGREGATIONS = ["10000x16>2000", "10000x64>2000", "100000x32>10000", "100000x128>10000"]
AGGREGATIONS += ["1000000x16>100000", "1000000x64>50000"]
GRAPH_SIZES = [(12_000, 2500), (40_000, 4000), (120_000, 15_000), (400_000, 30_000)]
LAYERS = [f"{edges}x{width}>{nodes}" for edges, nodes in GRAPH_SIZES for width in (32, 48)]
GRAPHS = ["200000x8x8>20000", "500000x4x16>50000", "200000x4x32>10000"]


def _random_products() -> Iterator[str]:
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
    rng = np.random.default_rng(0)
    for index in range(200):
        bounds = classes[index // 4 % len(classes)]
        sizes = (round(math.exp(rng.uniform(math.log(x), math.log(y)))) for x, y in bounds)
        yield f"{'x'.join(map(str, sizes))} {rng.choice(matmul.LAYOUTS)} {matmul.DTYPES[index % 4]}"


def _product(*words: str) -> Case:
    """The words are a shape, a layout and a dtype."""
    return matmul.product(*" ".join(words).rsplit(" ", 1))


_weekly = partial(group_by.climatology_case, is_weekly=True)
_missing_values = partial(group_by.MissingValues().case, device="cpu")

# By family: a function that makes a case from one word of each axis, and those axes.
SETS: dict[str, tuple[Callable[..., Case], *tuple[Sequence[str], ...]]] = {
    "random_products": (_product, list(_random_products())),
    "pivoting": (pivoting_case, BATCHES, matmul.DTYPES),
    "few_rows": (_product, FEW_ROWS, FEW_ROWS_KINDS),
    "small_systems": (linear_systems.system_case, linear_systems.OPERATIONS, SMALL_SYSTEMS, REALS),
    "one_system": (linear_systems.system_case, linear_systems.OPERATIONS, ONE_SYSTEM, REALS),
    "halved_weights": (packed_product, BEYOND_THE_CACHE, HALF_PRECISION),
    "int8_against_onnxruntime": (partial(packed_product, dtype="int8"), INT8_SHAPES),
    "int8_against_float16": (partial(packed_product, dtype="int8"), INT8_SHAPES),
    "unsorted_sums": (scatters.scatter_case, SCATTERS, PATTERNS),
    "prepared_sums": (partial(scatters.scatter_case, prepared=True), SCATTERS, PATTERNS),
    "missing_values": (_missing_values, GROUPS, list(group_by.OPTIONS)),
    "embedding_steps": (partial(embedding_tables.Step().case, device="cpu"), STEPS),
    "bags_of_halves": (embedding_tables.half_bag_case, BAGS, HALF_PRECISION),
    "medians": (partial(group_by.Medians().case, device="cpu"), MEDIANS),
    "last_axis": (group_by.climatology_case, ["72x144x1826"], STATISTICS, group_by.LAYOUTS),
    "short_runs": (_weekly, WEEKS, STATISTICS, group_by.LAYOUTS),
    "sparse_modules": (training_cases.module_step, STEPS, ["SGD", "SparseAdam"]),
    "aggregations": (partial(training_cases.aggregation, peer="csr"), AGGREGATIONS),
    "graph_layers": (partial(training_cases.aggregation, peer="csr"), LAYERS),
    "tiny_graphs": (partial(training_cases.aggregation, peer="index_add"), ["100x32>30"]),
    "attention_steps": (training_cases.attention_step, GRAPHS),
}
# These race kernelops itself, on wider weights.
OWN_PEERS = {"halved_weights": ("float32",), "int8_against_float16": ("float16",)}
# Any other set runs only if the filter names it.
ALWAYS = ("halved_weights",)
