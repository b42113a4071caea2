"""Runs the real asv with the plugin, on a scratch project. It fails if asv's internals move."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from asv.config import Config
from asv.environment import iter_matrix
from packaging.requirements import Requirement

from asv_paired.store.results import load
from benchmarks.plugin.completeness import find_gaps

from ..gate.launcher import launch
from .project import share_scripts

ROOT = Path(__file__).parents[2]
NAME = "toy.Toy.track_time"
SUITE = """
import os
from .harness import DEVICES, Case, KernelBenchmark, Work, checks, uniform

class Toy(KernelBenchmark):
    version = "1"
    params, param_names = (["usual", "extra"], DEVICES), ("kind", "device")
    on_request = ("extra",)

    def case(self, kind, device):
        factor = 2 if os.environ.get("BREAK") else 1
        check = lambda result, x: checks.equal(result, x.clip(0) * factor)
        return Case("relu", lambda rng: (uniform(rng, (100,)),), check, Work(2e3, "FLOP", 0, 0, 0))
"""


class Project:
    def __init__(self, path):
        self.path = path
        self.starts_python = False  # for each command, as a user does; or else it is a fork
        for part in ("benchmarks/plugin", "benchmarks/suite/harness", "docs"):
            shutil.copytree(ROOT / part, path / part)
        configuration = json.loads((ROOT / "asv.conf.json").read_text())
        share_scripts(path)
        (path / "asv.conf.json").write_text(json.dumps(configuration))
        shutil.copy(ROOT / "benchmarks/__init__.py", path / "benchmarks")
        (path / "benchmarks/suite/__init__.py").touch()
        (path / "benchmarks/suite/toy.py").write_text(SUITE)
        self.git("init", "-q", "-b", "main")
        self.commit()

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(
            ["git", *identity, *arguments], cwd=self.path, text=True
        ).strip()

    def commit(self):
        self.git("commit", "-q", "--allow-empty", "-m", "A commit")
        self.head = self.git("rev-parse", "HEAD")

    def asv(self, *arguments, status=0, **environment):
        paths = {"HOME": str(self.path), "PYTHONPATH": str(ROOT), "ASV_PYTHONPATH": str(ROOT)}
        environment = os.environ | paths | {"PYTHONSAFEPATH": "1"} | environment
        if self.starts_python:
            command = [sys.executable, "-m", "asv", *arguments]
            done = subprocess.run(
                command,
                cwd=self.path,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=120,
            )
            code, output = done.returncode, done.stdout + done.stderr
        else:
            code, output = launch(["asv", *arguments], self.path, environment)
        assert code == status, output
        return output

    def run(self, *arguments, **options):
        return self.asv(
            "run", "--python=same", "--set-commit-hash", self.head, *arguments, **options
        )

    def stored(self):
        (file,) = self.path.glob(f".asv/results/*/{self.head[:8]}-*.json")
        data = json.loads(file.read_text())
        return dict(zip(data["result_columns"], data["results"][NAME], strict=False))

    def outcomes(self):
        return load(self.path / ".asv/results").results[0].rows[NAME].outcomes

    def gaps(self):
        return find_gaps(self.path / ".asv/results", self.path / ".asv/html", self.head)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_pinned_versions_are_the_tested_ones():
    pinned = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    assert (version("asv"), f"=={version('asv_runner')}") == ("0.6.6", pinned["pip+asv_runner"])


def test_each_pin_for_pip_parses_as_conda_writes_it():
    pins = json.loads((ROOT / "asv.conf.json").read_text())["matrix"]["req"]
    for key in (x for x in pins if x.startswith("pip+")):
        for pin in filter(None, pins[key] if isinstance(pins[key], list) else [pins[key]]):
            assert str(Requirement(f"{key[4:]} {pin}").specifier) == pin


@pytest.mark.parametrize(("python", "numpy"), [("3.11", "2.4.6"), ("3.14", "2.4.6"), ("3.15", "")])
def test_numpy_is_pinned_only_where_that_version_has_a_wheel(python, numpy):
    conf = Config.from_json(json.loads((ROOT / "asv.conf.json").read_text()))
    (entry,) = iter_matrix("virtualenv", [python], conf)
    assert entry["req", "numpy"] == entry["req", "pip+numpy"].lstrip("=") == numpy


def test_run_and_publish_on_a_new_machine_and_a_branch(project):
    project.starts_python = True
    project.git("checkout", "-q", "-b", "feature")
    project.commit()
    output = project.run()
    assert "FLOP/s" in output
    assert "1 ok, 2 skipped" in output
    stored = project.stored()
    seconds, *others = stored["result"]
    assert len(stored["samples"][0]) == 10
    assert seconds == min(stored["samples"][0])
    assert all(map(math.isnan, others))
    (machine,) = project.path.glob(".asv/results/*/machine.json")
    assert f"-{os.cpu_count()}-cores" in machine.parent.name

    assert f"{NAME} has no plot" in project.gaps()
    project.asv("publish")
    assert project.gaps() == []
    html = project.path / ".asv/html"
    (graph,) = html.glob("graphs/**/branch-feature/**/toy.Toy.track_throughput.json")
    ((_, rates),) = json.loads(graph.read_text())
    assert rates == [pytest.approx(2e3 / seconds / 1e9), None, None, None]
    index = json.loads((html / "index.json").read_text())
    assert index["benchmarks"]["toy.Toy.track_throughput"]["unit"] == "GFLOP/s"
    assert not any("throughput" in file.read_text() for file in html.glob("graphs/**/summary.json"))


def test_a_case_on_request_runs_when_it_is_named(project):
    project.run("--quick", "--bench", "extra")
    assert [math.isnan(value) for value in project.stored()["result"]] == [True, True, False, True]
    assert f"{NAME}(usual, cpu): unmeasured" in project.gaps()
    assert project.outcomes()[:2] == [None, "skipped"]


def test_a_quick_run_spares_the_real_timings(project):
    project.run()
    (file,) = project.path.glob(".asv/results/*/*-*.json")
    before = file.read_bytes()
    project.run("--quick")
    assert file.read_bytes() == before
    assert len(list(file.parent.glob("*-*.json"))) == 2


def test_a_case_whose_work_is_edited_starts_a_new_series(project):
    """The first result has no digests, as none has that a release before them stored."""

    def usual():
        project.asv("publish")
        (tracks,) = project.path.glob(f".asv/html/data/*/{NAME}.json")
        return [[x is not None for x in y["outcomes"]] for y in json.loads(tracks.read_text())[::2]]

    everything = ("--quick", "-b", "usual|extra")
    project.run(*everything)
    (notes,) = project.path.glob(".asv/results/*/notes/*")
    notes.write_text(re.sub(r', "work": \[.*?\]', "", notes.read_text()))
    project.commit()
    project.run(*everything)
    assert usual() == [[True, True], [True, True]]
    project.commit()
    edited = SUITE.replace("2e3", "2e3 * (1 + (kind == 'usual'))")
    (project.path / "benchmarks/suite/toy.py").write_text(edited)
    project.run(*everything)
    assert usual() == [[False, False, True], [True, True, True]]

    code, output = launch(["asv_paired", "export", "all.json"], project.path, dict(os.environ))
    assert code == 0, output
    rows = json.loads((project.path / "all.json").read_text())
    rows = [x for x in rows if x["label"] == "Toy(usual, cpu)" and x["value"] > 0]
    assert sorted(bool(x["throughput"]) for x in rows) == [False, False, True]


def test_a_wrong_answer_fails_the_run_with_its_message(project):
    output = project.run(status=2, BREAK="1")
    assert "entries differ" in output
    assert project.outcomes()[0] == "failed: WrongAnswer"
    assert f"{NAME}(usual, cpu): failed" in project.gaps()
    project.commit()
    assert project.gaps() == [f"no case ran on {project.head[:8]}"]
