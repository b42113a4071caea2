"""Writes the tables of docs/performance.md and of the README from stored runs of `make peers`.

The runs of this checkout's machines are first copied to docs/figures, which keeps all machines'.
Runs with uncommitted edits are left out.
"""

import argparse
import json
import math
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from asv_paired.config import configured_path

from .pages import peer_runs

ROOT = Path(__file__).parents[2]
BEGIN, END = "<!-- Written by `make figures`. -->", "<!-- End of what `make figures` writes. -->"
# Where we take less than this, a ratio says more about the peers' cost of a call than of kernels.
SHORT_SECONDS = 10e-6
# A pattern for the suite's family, and the group's title. The README has the starred ones.
GROUPS = {
    "matmul float32": "*Matmul grid, float32",
    "matmul complex64": "Matmul grid, complex64",
    "random_products": "Random products, all four types",
    "few_rows": "16 to 48 rows, transposed or complex",
    "batched_matmul.*": "Batched products",
    "packed_matmul float32": "Layers with packed float32 weights",
    "packed_matmul b?float16": "1 to 8 rows, packed half weights",
    "halved_weights": "One row, half weights beyond the cache",
    "int8_against_onnxruntime": "*1 to 128 rows, int8 weights",
    "int8_against_float16": "The same, against float16 weights",
    "packed_matmul int8": "The suite's int8 products",
    "matrix_inverse.*": "Inverse grid",
    "pivoting": "Inverses that need pivoting",
    "small_systems": "*Solve and slogdet, batches of size 2 to 32",
    "one_system": "Solve and slogdet, one matrix of size 64 to 1,024",
    "linear_systems": "The suite's systems",
    "relu": "*ReLU",
    "elementwise": "`add` and `relu_grad`",
    "segment_reduction": "Segment sum and mean",
    "skewed_segments": "Reductions on skewed ids",
    "sparse_segment_mean_grad": "Sparse mean gradient",
    "embedding_bags": "Weighted bags and compact gradients",
    "scatters": "The suite's scatters",
    "unsorted_sums": "*Unsorted sums in one call",
    "prepared_sums": "Unsorted sums on a `Segments` used before",
    "missing_values": "*Group-by of 5M values with NaN",
    "medians": "Medians of 3M values by key",
    "last_axis": "Mean and std along the last axis",
    "short_runs": "The same with groups in runs of 7",
    "sparse_modules": "*A step of `EmbeddingBag(sparse=True)`",
    "aggregations": "A graph's sums and their gradient, against CSR",
    "graph_layers": "The same for 12,000 to 400,000 edges, 32 or 48 wide",
    "tiny_graphs": "The same on 100 edges, against `index_add_`",
    "embedding_steps": "An embedding step with its update",
    "bags_of_halves": "Bags of half precision",
    "attention_steps": "*A training step of graph attention",
    "group_by|embedding_tables": "The suite's cases of these jobs",
}
LIBRARIES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "torch": "PyTorch",
    "tensorflow": "TensorFlow",
    "jax": "JAX",
    "onnxruntime": "ONNX Runtime",
    "numba": "Numba",
    "numbagg": "numbagg",
    "pandas": "pandas",
    "polars": "polars",
    "float32": "our float32",
    "float16": "our float16",
}


class Figure(NamedTuple):
    """The fastest peer's time over ours in one case, with its interval."""

    family: str
    case: str
    seconds: float
    ratio: float
    low: float
    high: float
    fastest: str
    against: str


def collect(results: Path, root: Path) -> None:
    problems: list[str] = []
    for machine in sorted(path.parent for path in results.glob("*/peers")):
        for table in (x for x in peer_runs.load(machine, problems) if not x.has_edits):
            isa = table.isa
            path = root / "docs/figures" / f"{machine.name}-{isa}.jsonl"
            about, figures = _read(path) if path.exists() else ({"versions": {}}, {})
            for run in reversed(table.runs):
                about["versions"] |= run.versions
            for race in table.races.values():
                if race.interval and not race.has_one_run:
                    figures[race.name] = _figure(race, race.interval)
                else:
                    problems.append(f"{race.name} has no interval. Run `make peers` on it again.")
            lines = [about | {"machine": machine.name, "isa": isa}, *figures.values()]
            path.parent.mkdir(exist_ok=True)
            path.write_text("".join(f"{json.dumps(line)}\n" for line in lines), "utf-8")
    for problem in problems:
        print(problem, file=sys.stderr)


def pages(root: Path) -> dict[Path, str]:
    """Each page as it should read."""
    machines = [_read(path) for path in sorted((root / "docs/figures").glob("*.jsonl"))]
    texts = {}
    # The README has one short table, of the machine with the most cases.
    fullest = sorted(machines, key=lambda machine: len(machine[1]))[-1:]
    for name, write, shown in (
        ("docs/performance.md", _section, machines),
        ("README.md", _headline, fullest),
    ):
        before, _, rest = (root / name).read_text("utf-8").partition(BEGIN)
        block = "\n\n".join("\n".join(write(about, _grouped(x))) for about, x in shown)
        texts[root / name] = f"{before}{BEGIN}\n\n{block}\n\n{END}{rest.partition(END)[2]}"
    return texts


def _figure(race: peer_runs.Race, interval: list[float]) -> Figure:
    seconds, ratio, low, high = (float(f"{x:.4g}") for x in (race.seconds, race.ratio, *interval))
    against = " ".join(race.against)
    return Figure(race.family, race.name, seconds, ratio, low, high, race.peer, against)


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Figure]]:
    about, *lines = map(json.loads, path.read_text("utf-8").splitlines())
    return about, {figure.case: figure for figure in map(Figure._make, lines)}


def _grouped(figures: dict[str, Figure]) -> dict[str, list[Figure]]:
    """In the order of GROUPS, and each with its worst case first."""
    groups: dict[str, list[Figure]] = defaultdict(list, {title: [] for title in GROUPS.values()})
    for figure in sorted(figures.values(), key=lambda x: x.ratio):
        titles = (y for x, y in GROUPS.items() if re.fullmatch(x, figure.family))
        groups[next(titles, figure.family)].append(figure)
    return {title: members for title, members in groups.items() if members}


def _section(about: dict[str, Any], groups: dict[str, list[Figure]]) -> Iterator[str]:
    versions = (f"{LIBRARIES[x]} {y}" for x, y in about["versions"].items() if x in _peers())
    yield f"### {about['machine']}, {about['isa']}\n"
    yield textwrap.fill(f"{', '.join(versions)}.", 100) + "\n"
    yield "| Cases | Count | Against | Geometric mean | Worst | Lost | Over 10 us |"
    yield "|---|--:|---|--:|--:|--:|--:|"
    for title, members in groups.items():
        lost = sum(x.high < 1 for x in members)
        cells = [len(members), _against(members), _mean(members), _ratio(members[0]), lost]
        yield _row(title, *cells, _mean_of_long(members))
    if losses := [x for members in groups.values() for x in members if x.high < 1]:
        yield "\n| Lost case | Ratio | To |\n|---|--:|---|"
        yield from (_row(x.case, _ratio(x), x.fastest) for x in losses)


def _headline(about: dict[str, Any], groups: dict[str, list[Figure]]) -> Iterator[str]:
    yield f"| {about['machine']}, {about['isa']} | Against | Ratio | Worst case |"
    yield "|---|---|--:|--:|"
    for title, members in groups.items():
        if title.startswith("*"):
            mean = f"{geometric_mean(x.ratio for x in members):.2f}"
            yield _row(title, _against(members), mean, f"{members[0].ratio:.2f}")


def _row(title: str, *cells: object) -> str:
    return f"| {' | '.join(map(str, [title.lstrip('*'), *cells]))} |"


def _peers() -> list[str]:
    return [name for name in LIBRARIES if not name.startswith("float")]


def _against(members: list[Figure]) -> str:
    raced = {name for x in members for name in x.against.split()}
    names = ", ".join(LIBRARIES[name] for name in LIBRARIES if name in raced)
    return names.replace("NumPy, SciPy, PyTorch, TensorFlow, JAX", "The five")


def _ratio(figure: Figure) -> str:
    return f"{figure.ratio:.2f} ({figure.low:.2f} to {figure.high:.2f})"


def _mean(members: list[Figure]) -> str:
    """The cases' runs are independent, so their intervals add in squares."""
    mean = geometric_mean(x.ratio for x in members)
    margin = math.exp(math.hypot(*(math.log(x.high / x.low) / 2 for x in members)) / len(members))
    return f"{mean:.2f} ({mean / margin:.2f} to {mean * margin:.2f})"


def _mean_of_long(members: list[Figure]) -> str:
    ratios = [x.ratio for x in members if x.seconds > SHORT_SECONDS]
    return f"{geometric_mean(ratios):.2f}" if ratios else "-"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.plugin.performance", description=__doc__)
    parser.add_argument("--results", type=Path, default=configured_path("results_dir"))
    collect(parser.parse_args().results, ROOT)
    for path, text in pages(ROOT).items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
