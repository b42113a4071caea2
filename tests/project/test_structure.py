"""Imports run one way, each file says what its one job is, and nothing is written twice."""

import ast
import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import kernelops

ROOT = Path(__file__).parents[2]
PACKAGES = ("kernelops", "benchmarks", "examples", "tracker/asv_paired")
PYTHON = [x for top in PACKAGES for x in (ROOT / top).rglob("*.py")]
NATIVE = [x for x in (ROOT / "kernelops").rglob("*") if x.suffix in (".h", ".cpp", ".cu", ".cuh")]
# What each part may import, beside itself. The longest prefix counts.
ALLOWED = {
    "kernelops": ["kernelops._"],
    "kernelops._types": [],
    "kernelops._equilibration": ["kernelops._types"],
    "kernelops._cpu": ["kernelops._types", "kernelops._equilibration", "kernelops._kernels"],
    "kernelops._gpu": ["kernelops._types", "kernelops._equilibration"],
    "kernelops._ops": [
        "kernelops._types",
        "kernelops._equilibration",
        "kernelops._version",
        "kernelops._cpu",
        "kernelops._gpu",
    ],
    "kernelops.torch": ["kernelops._types", "kernelops._ops", "kernelops._cpu", "kernelops._gpu"],
    "kernelops.flox": ["kernelops._types", "kernelops._ops", "kernelops._cpu"],
    "benchmarks": ["benchmarks.", "kernelops"],
    "benchmarks.suite": ["kernelops"],
    "benchmarks.probes": [],
    "benchmarks.plugin": [],
    "asv_paired": [],
    "examples": ["kernelops"],
}
TWIN_LINES = 8
TEXTS = (".py", ".md", ".toml", ".js", ".html", ".css")


def parts_of(path):
    return [x for x in path.relative_to(ROOT).with_suffix("").parts if x != "tracker"]


def name_of(path):
    return ".".join(parts_of(path)).removesuffix(".__init__")


def imports_of(path):
    package = parts_of(path)[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else ()
            base = ".".join(filter(None, [*above, node.module]))
            for alias in node.names:
                is_module = f"{base}.{alias.name}" in MODULES
                yield f"{base}.{alias.name}" if is_module else base


MODULES = set(map(name_of, PYTHON)) | {"kernelops._kernels"}
GRAPH = {name_of(path): set(imports_of(path)) for path in PYTHON}


def test_imports_run_one_way():
    wrong = []
    for name, imported in GRAPH.items():
        part = max((x for x in ALLOWED if f"{name}.".startswith(f"{x}.")), key=len)
        ours = (x for x in imported if x.startswith(("kernelops", "benchmarks", "tests")))
        wrong += [(name, x) for x in ours if not x.startswith((part, *ALLOWED[part]))]
    assert not wrong
    graphlib.TopologicalSorter({x: y - {x} for x, y in GRAPH.items()}).prepare()


def test_only_the_library_uses_its_private_modules():
    outside = {x: y for x, y in GRAPH.items() if not x.startswith("kernelops")}
    del (
        outside["benchmarks.studies.plans"],
        outside["benchmarks.studies.cores"],
    )  # They look inside.
    assert not [(x, z) for x, y in outside.items() for z in y if re.match(r"kernelops.*\._", z)]


def test_asv_is_used_in_few_files_and_the_plugin_needs_no_numpy():
    users = {x for x, y in GRAPH.items() if any(re.match(r"asv(_runner)?\b", z) for z in y)}
    outside = {x for x in users if not x.startswith("asv_paired.asv_compat")}
    assert outside == {"asv_paired.measure.runner_compat"}
    beside_asv = [x for x in GRAPH if x.startswith(("benchmarks.plugin", "asv_paired"))]
    assert not [x for x in beside_asv if "numpy" in GRAPH[x]]


def test_the_tracker_does_not_name_the_library():
    files = [x for x in (ROOT / "tracker").rglob("*") if x.suffix in TEXTS]
    assert len(files) > 50
    traces = r"(?i)kernelops|\bisa\b|BENCH_(ISA|BLAS|THREADS)|\"blas\"|no_gpu|track_time"
    assert not [x for x in files if re.search(traces, x.read_text())]


def test_what_runs_in_a_benchmarks_environment_needs_only_python_3_9():
    names = {"asv_paired.measure.server", "asv_paired.measure.tasks"}
    while more := {y for x in names for y in GRAPH[x] if y.startswith("asv_paired.")} - names:
        names |= more
    assert all(name.startswith(("asv_paired.measure.", "asv_paired.labels")) for name in names)
    for path in (x for x in PYTHON if name_of(x) in {*names, "asv_paired"}):
        ast.parse(path.read_text(), feature_version=(3, 9))
        assert "__future__" in GRAPH[name_of(path)]


INCLUDES = {
    "core": "core",
    "binding": "core|binding",
    "simd": "core|simd",
    "elementwise": "core|simd",
    "gemm": "core|simd|gemm",
    "segment": "core|simd|segment",
    "inverse": "core|simd|gemm|inverse",
}


@pytest.mark.parametrize(("part", "allowed"), INCLUDES.items())
def test_includes_run_one_way(part, allowed):
    texts = [x.read_text() for x in NATIVE if x.parent == ROOT / "kernelops/_native" / part]
    assert {x for text in texts for x in re.findall(r'#include "(\w+)/', text)} == {
        *allowed.split("|")
    }
    assert any("Python.h" in text for text in texts) == (part == "binding")


def test_no_function_of_the_segment_code_shares_its_name_with_another():
    """The two back ends mirror each other, and so do the public functions and their operators."""
    patterns = ["_ops/segment/*.py", "_ops/inputs/ids.py", "torch/_[abgio]*.py", "torch/_fu*.py"]
    for back_end in (["_cpu/segment*.py"], ["_gpu/segment*.py", "_gpu/ids.py"]):
        files = [y for x in patterns + back_end for y in (ROOT / "kernelops").glob(x)]
        bodies = (y for x in files for y in ast.parse(x.read_text()).body)
        names = Counter(x.name.strip("_") for x in bodies if isinstance(x, ast.FunctionDef))
        assert "reduce" in names
        assert not [x for x, count in names.items() if count > 1 and x not in kernelops.__all__]


def test_each_module_says_what_it_is_for():
    mute = [x for x in PYTHON if not ast.get_docstring(ast.parse(x.read_text()))]
    assert not [x for x in mute if not x.name.startswith("on_")]


def test_no_run_of_lines_stands_twice():
    """Imports, docstrings and parameters do not count: a family of functions repeats those."""
    places = defaultdict(list)
    for path in PYTHON + NATIVE:
        text = re.sub(r'(?s)""".*?"""|\b(def \w+|import )\(\n.*?\n *\)', "", path.read_text())
        lines = [x for x in map(str.strip, text.splitlines()) if len(x) > 3]
        lines = [x for x in lines if not x.startswith(("import ", "from ", "#", "namespace"))]
        for start in range(len(lines) - TWIN_LINES + 1):
            places[tuple(lines[start : start + TWIN_LINES])].append(path.name)
    assert not {lines[0]: paths for lines, paths in places.items() if len(paths) > 1}
