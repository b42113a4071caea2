import json
import subprocess
import sys
from pathlib import Path

import pytest

from asv_paired.report.units import format_time
from asv_paired.store import records
from benchmarks.peers.cases import all_cases, select
from benchmarks.plugin import performance
from benchmarks.plugin.limits import Limits


def peers(*arguments):
    command = [sys.executable, "-m", "benchmarks.peers", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_a_comparison_is_printed_and_stored(tmp_path):
    process = peers(
        "segment_mean 16x8/2 mean int32", "--peers", "numpy", "scipy", "--results", tmp_path
    )
    assert process.returncode == 0, process.stderr
    (file,) = tmp_path.glob("*/peers/*.jsonl")
    header, record = map(json.loads, file.read_text().splitlines())
    assert list(header["versions"]) == ["kernelops", "numpy", "scipy"]
    ours, *theirs = record["samples"].values()
    assert len(theirs) == 4
    fastest = record["samples"][record["fastest_peer"]]
    assert len(ours) == len(fastest) == 5
    low, high = record["interval"]
    assert 0 < low < record["ratio"] < high
    assert min(fastest) / max(ours) / 2 < record["ratio"] < 2 * max(fastest) / min(ours)
    assert f"{low:.2f} to {high:.2f}" in process.stdout
    assert f"{record['ratio']:.2f}x" in process.stdout


@pytest.mark.parametrize(
    ("pattern", "message"), [("nothing", "no case matches"), ("(", "no regular")]
)
def test_a_bad_filter(pattern, message):
    process = peers(pattern)
    assert process.returncode == 2
    assert message in process.stderr


def test_selection():
    assert len(select("matmul [dsmvr]")) == 2 * 58
    assert [x.peers[-1] for x in select("packed 8x512")] == [
        "onnxruntime",
        "torch",
        "torch",
        "onnxruntime",
    ]
    assert len(select("matmul.*float64")) == 58
    assert len(select("random_products")) == 200
    names = [named.name for named in all_cases()]
    assert len(set(names)) == len(names)


def test_the_floor_is_the_slowest_resource():
    probe = {"float32_flop": 100, "float64_flop": 50, "read": [8, 10, 2], "write": [5, 1, 1]}
    limits = Limits.best_of([probe, probe | {"float32_flop": 70, "write": [1, 1, 2]}])
    assert limits == Limits(100, 50, [10, 10, 2], [5, 2, 2])
    work = {"flop": 1000, "read": 20, "written": 5}
    assert limits.times(work, "float32") == (10, 2)
    assert limits.times(work | {"written": 50}, "complex128") == (20, 10)
    assert limits.times(work | {"read": 1e9}, "float32") == (10, 5e8)


def test_times_have_three_digits():
    times = [4.321e-7, 9.997e-7, 1.234e-5, 0.25, 12.0]
    assert list(map(format_time, times)) == ["432 ns", "1.00 us", "12.3 us", "250 ms", "12.0 s"]


def test_figures_are_written_from_stored_runs(tmp_path):
    def store(machine, *cases):
        path = records.new_path(tmp_path / machine / machine, "peers")
        versions = {"kernelops": "1 (avx2)", "numpy": "2.0"}
        header = records.header(commit="0", uncommitted_changes=False, versions=versions)
        common = {"family": "relu", "fastest_peer": "numpy maximum"}
        common["samples"] = {"kernelops relu": [], "numpy maximum": []}
        rows = [
            common | {"case": x, "seconds": y, "ratio": z, "interval": [z / 1.1, z * 1.1]}
            for x, y, z in cases
        ]
        records.append(path, [header, *rows])
        performance.collect(tmp_path / machine, tmp_path)

    (tmp_path / "docs").mkdir()
    for name in ("README.md", "docs/performance.md"):
        (tmp_path / name).write_text(f"Above\n{performance.BEGIN}old{performance.END}\nBelow")
    store("one", ("tiny", 1e-6, 8.0), ("large", 1e-3, 0.5))
    store("two", ("large", 1e-3, 3.0))
    page, readme = performance.pages(tmp_path).values()
    assert "| ReLU | 2 | NumPy | 2.00 (1.87 to 2.14) | 0.50 (0.45 to 0.55) | 1 | 0.50 |" in page
    assert "| large | 0.50 (0.45 to 0.55) | numpy maximum |\n\n### two, avx2" in page
    assert ("| ReLU | NumPy | 2.00 | 0.50 |" in readme, "two" in readme) == (True, False)
    assert (page[:5], page[-5:], "old" in page) == ("Above", "Below", False)


def test_the_docs_have_the_stored_figures():
    for path, text in performance.pages(performance.ROOT).items():
        assert path.read_text() == text, "run `make figures`"
