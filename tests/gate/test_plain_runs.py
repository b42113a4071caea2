"""`asv run` on our workers: asv's options, and the faults of asv's own processes."""

import json
import pstats
import time

import pytest

from asv_paired.store.results import load

from .project import Project

INHERITED = """
import toy

class _Base:
    def setup_cache(self):
        return self.cost()

    def track_cost(self, cache):
        return cache

class Fixed(_Base):
    def cost(self):
        return 5

class Moving(_Base):
    def cost(self):
        return toy.COST
"""
FROM_A_SET = """
def track_length(word, other):
    return len(word)

track_length.params = list({"a" * n for n in range(1, 7)}), [{"x", "y", "z"}]
"""
SPAWNING = """
import multiprocessing, toy
from concurrent.futures import ProcessPoolExecutor

def cost():
    return toy.COST

def track_elsewhere():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(cost).result()
"""
OWN_LOOP = """
import contextlib, os

class Own:
    params, slow_time = [0.001, 0.2, "dies"], 0.1

    def track_cost(self, seconds):
        raise AssertionError("the tracker takes the loop")

    vars(track_cost).update(unit="seconds", rounds=10, has_own_loop=True, repeat=1)
    track_cost.warmup_time = 0.001

    def shared_inputs(self, seconds):
        return (seconds,)

    @contextlib.contextmanager
    def open_loop(self, inputs, check):
        with open(os.environ["MARKS"], "a") as file:
            print(inputs[0], check, file=file)
        if inputs[0] == "dies" and not check:
            os._exit(3)
        yield lambda number: number * (0.001 if inputs[0] == "dies" else inputs[0])
"""
DAEMON = """
import os, subprocess, sys

def setup_cache():
    return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid

def track_alive(pid):
    os.kill(pid, 0)
    return 1
"""
FROZEN = """
import sys, time, toy

def setup():
    real = time.perf_counter
    for module in list(sys.modules.values()):
        for name in [x for x, y in getattr(module, "__dict__", {}).items() if y is real]:
            setattr(module, name, lambda: 0.0)

def time_work():
    toy.work()
"""


def outcomes(guest, name, module="cases"):
    (result,) = (x for x in load(guest.path / ".asv/results").results if x.mode == "full")
    row = result.rows[f"{module}.{name}"]
    return dict(zip((x[0] if x else "" for x in row.points), row.outcomes, strict=True))


def stored(guest, name):
    (file,) = guest.path.glob(".asv/results/*/*-*.json")
    data = json.loads(file.read_text())
    return dict(zip(data["result_columns"], data["results"][name], strict=False))


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    """One run has measured these modules, and one gate has judged the first two."""
    guest = Project.create_guest(tmp_path_factory.mktemp("several") / "project")
    sources = {"inherited": INHERITED, "spawning": SPAWNING, "from_a_set": FROM_A_SET}
    for name, source in (sources | {"daemon": DAEMON, "frozen": FROZEN}).items():
        (guest.path / f"suite/{name}.py").write_text(source)
    guest.commit("COST = 3")
    guest.gate("^inherited|^spawning", status=1)
    guest.run("-b", "^(?!exact)", "-a", "timeout=20")
    return guest


def test_each_class_has_its_own_cache(several):
    names = ("Fixed.track_cost", "Moving.track_cost")
    assert [several.verdicts[name] for name in names] == ["unchanged", "slower"]
    assert [outcomes(several, name, "inherited")[""] for name in names] == [5, 3]


def test_each_value_of_a_set_is_stored_under_its_own_label(several):
    assert outcomes(several, "track_length", "from_a_set") == {"a" * n: n for n in range(1, 7)}


def test_a_spawned_process_imports_the_suite_and_the_right_build(several):
    (case,) = (x for x in several.report["cases"] if x["label"] == "track_elsewhere")
    assert (case["verdict"], case["before"]["value"], case["after"]["value"]) == ("slower", 1, 3)
    assert outcomes(several, "track_elsewhere", "spawning") == {"": 3}


def test_what_setup_cache_starts_serves_the_benchmarks(several):
    assert outcomes(several, "track_alive", "daemon") == {"": 1}


def test_a_frozen_clock_is_no_hang(several):
    assert outcomes(several, "time_work", "frozen")[""] > 0


def test_a_timeout_holds_for_a_call_that_keeps_printing(guest):
    chatty = "    for _ in range(600):\n        print(flush=True)\n        time.sleep(0.1)\n"
    guest.write_suite(f"import time\ntimeout = 1\ndef track_chatty():\n{chatty}    return 1")
    start = time.monotonic()
    assert "no answer in 1.0 s" in guest.run("-b", "^cases", status=2)
    assert outcomes(guest, "track_chatty") == {"": "failed: timed out"}
    assert time.monotonic() - start < 50


def test_an_imported_version_ends_no_history(guest):
    guest.write_suite("def track_x(): return 1")
    guest.run("-b", "^cases")
    plain = stored(guest, "cases.track_x")["version"]
    guest.edit("def version(): pass")
    guest.write_suite("from toy import *\ndef track_x(): return 1")
    guest.run("-b", "^cases")
    assert stored(guest, "cases.track_x")["version"] == plain
    guest.edit("version = '1.2'")
    assert "Write `version = '1.2'` in its module" in guest.run("-b", "^cases", status=1)
    guest.write_suite("from toy import *\nversion = '1.2'\ndef track_x(): return 1")
    guest.run("-b", "^cases")
    assert stored(guest, "cases.track_x")["version"] == "1.2"


def test_an_own_loop_is_checked_once_and_a_slow_or_failed_case_gets_fewer_rounds(guest, tmp_path):
    guest.write_suite(OWN_LOOP)
    options = ("-b", "^cases", "--record-samples", "--launch-method=forkserver")
    guest.run(*options, MARKS=str(marks := tmp_path / "marks"), status=2)
    assert stored(guest, "cases.Own.track_cost")["samples"] == [[0.001] * 10, [0.2] * 3, None]
    assert outcomes(guest, "Own.track_cost")["dies"].startswith("failed: the process died")
    checks = [line for line in marks.read_text().splitlines() if line.endswith("True")]
    assert (len(checks), len(marks.read_text().splitlines())) == (3, 10 + 3 + 2)


def test_samples_are_appended_skipped_or_left_unstored_as_asked(guest):
    guest.write_suite("def time_x(n): assert n\ntime_x.params = [1, 0]")
    short = ("-b", "^cases", "-a", "repeat=2", "-a", "warmup_time=0")
    assert "total duration" in guest.run(*short, "--dry-run", "--durations=2", status=2)
    assert not list(guest.path.glob(".asv/results/*/*-*.json"))
    guest.run(*short, "--record-samples", status=2)
    first = stored(guest, "cases.time_x")
    guest.run(*short, "--append-samples", "--skip-existing-failed")
    second = stored(guest, "cases.time_x")
    assert (len(first["samples"][0]), len(second["samples"][0])) == (4, 8)
    assert (second["stats_number"], second["result"][1]) == (first["stats_number"], None)
    guest.run(*short, "--skip-existing")
    assert stored(guest, "cases.time_x") == second


def test_a_profile_and_a_check(guest, tmp_path):
    guest.write_suite("import toy\ndef time_x(): toy.work()")
    guest.variables["ASV_PYTHONPATH"] = str(guest.path)
    guest.asv("profile", "cases.time_x", "--python=same", "-o", str(file := tmp_path / "profile"))
    assert "work" in pstats.Stats(str(file)).get_stats_profile().func_profiles
    assert "No problems found in 3 cases" in guest.asv("check", "--python=same")
    guest.write_suite("def time_x(size): pass")
    assert "wrong number of arguments" in guest.asv("check", "--python=same", status=1)


@pytest.mark.parametrize("command", [("run",), ("continuous", "main", "HEAD")])
def test_a_key_of_the_wrong_type_is_named(guest, command):
    guest.configure(project=None)
    output = guest.asv(*command, status=len(command) // 2 + 1)
    assert '"project" in asv.conf.json must be a text in quotes, not null' in output
