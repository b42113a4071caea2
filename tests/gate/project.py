"""A scratch repository with a toy kernelops, for the real asv and the real plugin."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from . import environments
from .launcher import QUICK_START, TIMEOUT_SECONDS, launch

ROOT = Path(__file__).parents[2]
LIBRARY = """
import os, time
COST = 1.0
def set_num_threads(n): pass
def relu(x): return x.clip(0)
def add(a, b): return a + b
"""
GUEST = """
COST, now = 1.0, 0.0
def work():
    global now
    now += COST
"""
# Reports COST as its time, so that a verdict owes nothing to the machine.
EXACT = """
import os, time
import kernelops

def track_cost(size):
    if marks := os.environ.get("MARKS"):
        with open(marks, "a") as file:
            print(os.getpid(), file=file)
        if len(open(marks).readlines()) > int(os.environ.get("HANG_AFTER", 10**6)):
            time.sleep(600)
    return kernelops.COST * size

track_cost.params, track_cost.param_names, track_cost.unit = [1, 2], ["size"], "seconds"
track_cost.version = "1"
"""
TIMED = """
from .harness import Case, KernelBenchmark, Work, checks, uniform

class Toy(KernelBenchmark):
    version, params, param_names = "1", (["relu", "add"], ["cpu"]), ("operation", "device")

    def case(self, operation, device):
        def inputs(rng):
            return tuple(uniform(rng, (100,)) for _ in range(1 + (operation == "add")))

        def check(result, *x):
            checks.equal(result, sum(x) if operation == "add" else x[0].clip(0))

        return Case(operation, inputs, check, Work(100, "items", 0, 0, 0))
"""
BUILD = "python -m zipfile -c {build_cache_dir}/toy.whl kernelops"
# This takes a tenth of the time of BUILD. asv looks for a bare name in the environment alone.
ARCHIVE = shutil.which("git") + " archive --format=zip -o {build_cache_dir}/toy.whl HEAD toy"
INSTALL = "python -m zipfile -e {wheel_file} {env_dir}/lib/python3.%d/site-packages"
INSTALL %= sys.version_info.minor
GIT_SETTINGS = {
    "init.defaultBranch": "master",  # Otherwise asv asks git three times, and then takes this.
    "core.compression": "0",  # A site has 5 MB of scripts.
    "core.fsync": "none",
    "maintenance.auto": "false",
}


class Project:
    def __init__(self, path, package="kernelops"):
        self.path, self.package = path, package
        # What the environment of `gate` and `run` has. With none, it is that of the tests.
        self.packages = environments.HARNESS if package == "kernelops" else environments.RUNNER
        # Whether each command gets a new Python, which has imported nothing of the tracker.
        self.is_cold = False
        # Every command asks for the compilers' versions, and rustup takes long to answer.
        self.variables = {"HOME": str(path.parent), "RUSTC": "true", **QUICK_START}
        self.variables["GIT_CONFIG_COUNT"] = str(len(GIT_SETTINGS))
        for place, (key, value) in enumerate(GIT_SETTINGS.items()):
            self.variables |= {f"GIT_CONFIG_KEY_{place}": key, f"GIT_CONFIG_VALUE_{place}": value}

    @classmethod
    def create(cls, path):
        self, suite = cls(path), path / "suite"
        suite.mkdir(parents=True)
        (suite / "harness").symlink_to(ROOT / "benchmarks/suite/harness")
        (path / "benchmarks").symlink_to(ROOT / "benchmarks")
        configuration = json.loads((ROOT / "asv.conf.json").read_text())
        configuration["build_command"] = ["python -m compileall -q kernelops", BUILD]
        configuration["install_command"], configuration["uninstall_command"] = [INSTALL], []
        configuration["benchmark_dir"] = "suite"
        files = {"suite/exact.py": EXACT, "suite/timed.py": TIMED}
        return self._begin(configuration, files | {"kernelops/__init__.py": LIBRARY})

    @classmethod
    def create_guest(cls, path):
        """Another project, with the bare plugin and ordinary benchmarks."""
        self = cls(path, "toy")
        configuration = {"version": 1, "project": "toy", "repo": ".", "plugins": [".asv_paired"]}
        configuration |= {"benchmark_dir": "suite", "results_dir": ".asv/results"}
        configuration["environment_type"] = "virtualenv"
        configuration |= {"env_dir": ".asv/env", "build_command": ARCHIVE}
        files = {"suite/exact.py": EXACT.replace("kernelops", "toy"), "toy/__init__.py": GUEST}
        return self._begin(configuration, files)

    def _begin(self, configuration, files):
        files |= {"asv.conf.json": json.dumps(configuration), ".gitignore": ".asv\n__pycache__"}
        for name, text in (files | {"suite/__init__.py": ""}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("init", "-q", "-b", "main", "--template=")
        self.commit("")
        self.git("checkout", "-q", "-b", "feature")
        return self

    def configure(self, **changes):
        file = self.path / "asv.conf.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    def write_suite(self, source):
        (self.path / "suite/cases.py").write_text(source)

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command += ["-c", "maintenance.auto=false"]
        return subprocess.check_output([*command, *arguments], cwd=self.path, text=True).strip()

    def edit(self, line):
        with (self.path / self.package / "__init__.py").open("a") as file:
            file.write(f"{line}\n")

    def commit(self, line):
        self.edit(line)
        self.git("add", "--all")
        self.git("commit", "-q", "-m", line.strip() or "Start")
        return self.git("rev-parse", "HEAD")

    @property
    def existing(self):
        """The option that chooses an existing environment with `packages`."""
        if not self.packages:
            return "--python=same"
        return f"-Eexisting:{environments.python_with(self.packages)}"

    def start(self, *arguments, module="asv", **environment):
        return subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            cwd=self.path,
            env={**os.environ, **self.variables, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # A job in the background inherits an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            text=True,
        )

    def call(self, module, *arguments, **environment):
        """Run `python -m module`, and return its exit code and its output."""
        variables = self.variables | environment
        if not (self.is_cold or "PYTHONPATH" in variables):
            return launch([module, *arguments], self.path, os.environ | variables)
        with self.start(*arguments, module=module, **environment) as process:
            output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
        return process.returncode, output

    def asv(self, *arguments, status=0, **environment):
        code, output = self.call("asv", *arguments, **environment)
        assert code == status, output
        return output

    def gate(self, bench, *arguments, commits=("main", "HEAD"), in_full=False, **options):
        """The toys are exact, so one round decides, unless the test is about the rounds."""
        arguments += () if in_full else ("--no-stats", "-a", "rounds=1")
        return self.asv("continuous", *commits, self.existing, "-b", bench, *arguments, **options)

    def run(self, *arguments, commit="HEAD", **options):
        """Measure the working tree, as that commit."""
        options["ASV_PYTHONPATH"] = str(self.path)
        return self.asv("run", self.existing, "--set-commit-hash", commit, *arguments, **options)

    def export(self, file):
        code, output = self.call("asv_paired", "export", file)
        assert code == 0, output

    @property
    def report(self):
        return json.loads((self.path / ".asv/comparison.json").read_text())

    @property
    def verdicts(self):
        return {case["label"]: case["verdict"] for case in self.report["cases"]}

    def stored(self):
        return {x: x.read_bytes() for x in self.path.glob(".asv/results/**/*.json*")}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
