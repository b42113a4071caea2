"""A scratch repository with made-up results, in the format that asv and the plugin store."""

import itertools
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

from asv_paired.cases import points_of
from asv_paired.folders import own_folder
from asv_paired.store import links, notes, records

from ..gate.launcher import launch

ROOT = Path(__file__).parents[2]
PRODUCT, RELU = "matmul.Dense.track_time", "relu.Relu.track_time"
SHAPES = [f"{m}x64x64 {layout}" for m in (1, 2, 4, 8, 16) for layout in ("NN", "NT")]
LIMITS = {"device": "cpu", "float32_flop": 1e11, "float64_flop": 5e10}
LIMITS |= {"read": [1e11] * 8 + [1e10] * 8, "write": [1e11] * 8 + [1e10] * 8}


def benchmark(name, axes, work):
    params = [[repr(value) for value in values] for values in axes.values()]
    points = list(itertools.product(*axes.values()))
    fields = {"name": name, "params": params, "param_names": list(axes), "version": "1"}
    return fields | {
        "unit": "seconds",
        "type": "track",
        "code": "",
        "work": list(map(work, points)),
    }


def product_work(point):
    flop = 2 * 64 * 64 * int(point[0].partition("x")[0])
    return {"amount": flop, "unit": "FLOP", "flop": flop, "read": 100, "written": 100}


BENCHMARKS = {
    PRODUCT: benchmark(PRODUCT, {"shape": SHAPES, "device": ["cpu", "gpu"]}, product_work),
    RELU: benchmark(
        RELU,
        {"shape": ["a", "b", "c", "d"], "device": ["cpu"]},
        lambda _: {"amount": 1e6, "unit": "items", "flop": 1e6, "read": 1e7, "written": 1e7},
    ),
}


def share_scripts(path):
    """asv's scripts are then fetched once for all projects."""
    (own_folder(ROOT) / "npm").mkdir(exist_ok=True)
    (own_folder(path) / "npm").symlink_to(own_folder(ROOT) / "npm")


class Project:
    def __init__(self, path, benchmarks=BENCHMARKS):
        self.path, self.benchmarks = path, benchmarks
        self.results, self.html = path / ".asv/results", path / ".asv/html"
        self.results.mkdir(parents=True)
        (self.results / "benchmarks.json").write_text(json.dumps(benchmarks | {"version": 2}))
        (path / "benchmarks").symlink_to(ROOT / "benchmarks")
        configuration = json.loads((ROOT / "asv.conf.json").read_text())
        # Nothing is built here, and asv's parser of JSON5 takes a twentieth of a second for these.
        for key in ("matrix", "exclude", "build_command", "install_command"):
            del configuration[key]
        share_scripts(path)
        configuration["asv_paired"] = {"failure_text": True}
        (path / "asv.conf.json").write_text(json.dumps(configuration))
        self.git("init", "-q", "-b", "main", "--template=")

    def configure(self, **changes):
        file = self.path / "asv.conf.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command += ["-c", "maintenance.auto=false"]  # Each commit would start a second git.
        return subprocess.check_output([*command, *arguments], cwd=self.path, text=True).strip()

    def commit(self, subject):
        said = self.git("-c", "core.abbrev=no", "commit", "--allow-empty", "-m", subject)
        return re.search("[0-9a-f]{40,}", said)[0]

    def store(self, commit, outcomes, machine="one", date=0, compiler="cc 12.2"):
        """`outcomes` has a list for each benchmark, as `store.Outcome` has them."""
        folder = self.results / machine.replace("/", "")
        folder.mkdir(exist_ok=True)
        fields = {"machine": machine, "cpu": "Some CPU", "num_cpu": "2", "python": "3.11"}
        (folder / "machine.json").write_text(json.dumps(fields | {"version": 1}))
        rows, said = {}, {}
        for name, row in outcomes.items():
            values = [
                x if isinstance(x, float) else None if "failed" in str(x) else math.nan for x in row
            ]
            highs = [1.02 * x if isinstance(x, float) else None for x in row]
            rows[name] = [values, *map(self.benchmarks[name].get, ("params", "version")), highs]
            labels = (", ".join(x).replace("'", "") for x in itertools.product(*rows[name][1]))
            cases = {x: y for x, y in zip(labels, row, strict=True) if isinstance(y, str)}
            said[name] = {"cases": cases}
        stored = {"version": 2, "commit_hash": commit, "env_name": "env", "date": date}
        stored |= {"params": fields, "python": "3.11", "requirements": {}, "results": rows}
        stored["result_columns"] = ["result", "params", "version", "stats_q_75"]
        stored["env_vars"] = {"BENCH_ISA": "avx2", "BENCH_THREADS": "2", "BENCH_MODE": "full"}
        path = folder / f"{commit[:8]}-env.json"
        path.write_text(json.dumps(stored))
        tools = {"Compiler": compiler}
        line = records.header(tools=tools, failure_text=True, benchmarks=said)
        records.append(notes.path_of(path), [line])
        return path

    def link(self, base, head, before, after, machine="one", noise=lambda case: (-0.01, 0, 0.01)):
        """With paired runs that lie that far from these two commits' outcomes."""
        logs = {}
        for name in sorted(before.keys() & after.keys()):
            points = points_of(self.benchmarks[name]["params"])
            for point, x, y in zip(points, before[name], after[name], strict=True):
                if isinstance(x, float) and isinstance(y, float):
                    case = name, self.benchmarks[name]["version"], point
                    logs[case] = [math.log(y / x) + z for z in noise(case)]
        links.save(self.results / machine, "env", links.Link(base, head, (base, head), "run", logs))

    def record(self, kind, first, *lines, machine="one"):
        records.append(self.results / machine / kind / "1.jsonl", [records.header(**first), *lines])

    def run(self, *arguments, status=0, **environment):
        """As `python -m` would."""
        code, output = launch(arguments, self.path, os.environ | environment)
        assert code == status, output
        return " ".join(output.split())

    def python(self, *arguments, status=0, **environment):
        """In a new Python, for what depends on its start or on what it has imported."""
        process = subprocess.run(
            [sys.executable, *arguments],
            cwd=self.path,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
            capture_output=True,
            text=True,
        )
        assert process.returncode == status, process.stdout + process.stderr
        return " ".join((process.stdout + process.stderr).split())

    def publish(self):
        before = self.snapshot()
        output = self.run("asv", "publish")
        assert self.snapshot() == before
        return output

    def snapshot(self):
        return {path: path.read_bytes() for path in self.results.rglob("*") if path.is_file()}


def times(scale=1.0, gpu="skipped", relu=(0.002, 0.004, 0.002, 0.004)):
    products = [x for i in range(len(SHAPES)) for x in (scale * (i + 1) * 1e-6, gpu)]
    return {PRODUCT: products, RELU: list(relu)}
