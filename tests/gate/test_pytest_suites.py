"""Suites that are written for pytest, without its plugins. The guest project has those."""

import json
import shutil

import pytest

from asv_paired.store.results import load

from . import environments

# The toy's own clock advances by COST in each call, so no verdict owes anything to the machine.
CONFTEST = """
import os, pytest, toy

def pytest_addoption(parser):
    parser.addoption("--scale", type=int, default=1)

def pytest_collection_modifyitems(config, items):
    assert not config.getoption("--benchmark-skip")
    for item in items:
        if "benchmark" in item.fixturenames or item.get_closest_marker("benchmark"):
            item.add_marker(pytest.mark.benchmark(timer=lambda: toy.now), append=False)

@pytest.fixture
def open_file(request):
    with open("tests/data.txt") as file:
        yield file
"""
KINDS = """
import gc, multiprocessing, os, subprocess, sys, unittest, weakref
import pytest, toy
from .helpers import often

ROOT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))

def test_no_benchmark():
    assert False

def test_returns(benchmark, open_file, request):
    assert benchmark(lambda n: often(n) or open_file.closed, n=request.config.option.scale) is False
    assert gc.isenabled() and benchmark.stats["min"] == benchmark.stats.stats.max

def test_decorates(benchmark):
    @benchmark
    def result():
        toy.work()
        return 7
    assert result == 7

class TestSizes:
    @pytest.mark.throughput(items="n")
    @pytest.mark.parametrize(
        ("n", "_"),
        [(1, "a"), pytest.param(2, "b", id="two"), pytest.param(3, "c", marks=pytest.mark.skip)]
    )
    def test_often(self, benchmark, n, _):
        benchmark(often, n)

@pytest.mark.parametrize("n", [10])
def test_declares(benchmark, n):
    benchmark(toy.work)
    benchmark.extra_info["bytes"] = 4 * n

def test_pedantic(benchmark):
    fresh, used = [[x] for x in range(103)], []
    def use(items):
        toy.work()
        return items.pop()
    def setup():
        often(5)
        return (fresh.pop(),), {}
    last = benchmark.pedantic(use, setup=setup, teardown=used.append, rounds=100, warmup_rounds=3)
    assert (last, len(used)) == (0, 103)

def test_iterations(benchmark):
    benchmark.pedantic(toy.work, iterations=4, rounds=2)

@pytest.mark.benchmark
def test_marked(open_file):
    often(3)

@pytest.mark.benchmark
class Old(unittest.TestCase):
    def test_unit(self):
        toy.work()

def cost():
    return toy.COST

def test_other_processes(benchmark):
    command = [sys.executable, "-c", "import toy; print(toy.COST)"]
    printed = subprocess.check_output(command, cwd=ROOT)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert float(printed) == pool.apply(cost) == toy.COST
    open("written", "x").close()
    open("pytest.ini", "w").close()
    benchmark(toy.work)
"""
COSTS = {
    "test_returns": 2,
    "test_decorates": 1,
    "TestSizes.test_often(1-a)": 1,
    "TestSizes.test_often(two)": 2,
    "test_declares(10)": 1,
    "test_pedantic": 1,
    "test_iterations": 1,
    "test_marked": 3,
    "Old.test_unit": 1,
    "test_other_processes": 1,
}
WRONG = """
import pytest, time, toy

def test_asserts(benchmark):
    benchmark(toy.work)
    assert toy.COST == 1

@pytest.fixture
def checked():
    yield
    if toy.COST != 1:
        pytest.fail("wrong at the end")

def test_teardown(benchmark, checked):
    benchmark(toy.work)

def test_catches(benchmark):
    try:
        benchmark(lambda: toy.work() or 1 / (toy.COST == 1))
    except ZeroDivisionError:
        pass

def test_hangs(benchmark):
    benchmark(lambda: toy.work() or time.sleep(600 * (toy.COST != 1)))
"""
ADDOPTS = (
    "-n auto --cov toy --benchmark-disable --benchmark-json out.json --scale 2 -x --strict-markers "
    "-m 'not benchmark' --unknown-to-all tests/other --junitxml=junit.xml"
)
SIMPLE = "import toy\ndef test_work(benchmark): benchmark(toy.work)\n"


@pytest.fixture
def guest(guest):
    guest.packages = environments.PYTEST
    return guest


def write(guest, files, arguments=("tests/speed",)):
    for name, text in files.items():
        (guest.path / name).parent.mkdir(parents=True, exist_ok=True)
        (guest.path / name).write_text(text)
    guest.configure(asv_paired={"pytest": list(arguments)})
    return guest.commit("# a suite")


@pytest.fixture
def tested(guest):
    """The root is on `sys.path`, ahead of the build, as soon as pytest imports the tests."""
    guest.packages += ("pytest-xdist", "execnet")  # pytest then knows -n, which must be dropped.
    files = {"tests/__init__.py": "", "tests/speed/__init__.py": "", "tests/conftest.py": CONFTEST}
    files["tests/speed/helpers.py"] = "import toy\ndef often(n): [toy.work() for _ in range(n)]"
    files |= {"tests/data.txt": "", "tests/other/test_other.py": SIMPLE}
    write(guest, files | {"pytest.ini": f"[pytest]\naddopts = {ADDOPTS}\nfilterwarnings = error"})
    return guest


def values(guest):
    cases = (x for x in guest.report["cases"] if x["ratio"])
    return {x["label"]: (x["before"]["value"], x["after"]["value"]) for x in cases}


def test_every_way_to_write_one_is_gated_stored_and_shown(tested):
    base = write(tested, {"tests/speed/test_kinds.py": KINDS})
    tested.commit("COST = 3.0")
    output = tested.gate("^test_|cost.1", commits=(base, "HEAD"), status=1)
    assert values(tested) == {x: (y, 3 * y) for x, y in COSTS.items()} | {"track_cost(1)": (1, 3)}
    assert tested.verdicts["TestSizes.test_often(3-c)"] == "skipped"
    assert ("40.0 B/s" in output, "1.00 items/s" in output) == (True, True), output
    tested.run("-b", "^test_", "-a", "warmup_time=0", "--profile")
    store = load(tested.path / ".asv/results")
    (result,) = (x for x in store.results if x.mode == "full")
    measured = [y for x in result.rows.values() for y in x.outcomes if y != "skipped"]
    assert sorted(measured) == sorted(3 * x for x in COSTS.values())
    assert tested.git("status", "--porcelain") == ""
    tested.asv("publish")
    assert "TestSizes.test_often" in (tested.path / "html/index.json").read_text()


def test_a_build_that_is_fast_and_wrong_fails(tested):
    base = write(tested, {"tests/speed/test_wrong.py": WRONG})
    tested.commit("COST = 0.5")
    output = tested.gate("^test_", "-a", "timeout=5", commits=(base, "HEAD"), status=2)
    assert list(tested.verdicts.values()) == ["failed"] * 4
    for words in ("assert 0.5 == 1", "Failed: wrong at the end", "ZeroDivisionError", "timed out"):
        assert words in output
    tested.run("-b", "test_asserts", status=2)


def test_a_test_that_no_build_finishes_is_named_and_fails_nothing(tested):
    slow = "import time\ndef test_sleeps(benchmark): benchmark(time.sleep, 600)\n"
    tested.configure(default_benchmark_timeout=4)
    base = write(tested, {"tests/speed/test_slow.py": SIMPLE + slow})
    tested.commit("# a comment")
    output = tested.gate("^test_", commits=(base, "HEAD"))
    assert tested.verdicts == {"test_work": "unchanged", "test_sleeps": "skipped"}
    assert "Neither build finished test_sleeps in 4 s" in output


def test_new_and_removed_tests_and_a_module_that_the_base_cannot_import(tested):
    base = write(tested, {"tests/speed/test_old.py": SIMPLE + "def test_gone(benchmark): pass"})
    new = "from toy import fresh\ndef test_fresh(benchmark): benchmark(fresh)"
    tested.edit("fresh = work")
    write(tested, {"tests/speed/test_old.py": SIMPLE, "tests/speed/test_new.py": new})
    tested.gate("^test_", commits=(base, "HEAD"))
    assert tested.verdicts == {"test_fresh": "new", "test_work": "unchanged"}
    assert [x["label"] for x in tested.report["removed"]] == ["test_gone"]
    tested.gate("tests/speed/test_old.py::test_work", "--launch-method=spawn")
    assert list(tested.verdicts) == ["test_work"]


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_tests_within_the_package_run_on_each_build(guest, mode):
    shutil.rmtree(guest.path / "suite")
    files = {"toy/tests/__init__.py": "", "toy/conftest.py": CONFTEST}
    files["toy/tests/test_it.py"] = "from .. import work\ndef test_it(benchmark): benchmark(work)"
    files["toy/speed.py"] = SIMPLE
    write(guest, files, ["toy/tests", "toy/speed.py", f"--import-mode={mode}"])
    guest.commit("COST = 3.0")
    guest.gate("test_", status=1)
    assert values(guest) == {"test_it": (1, 3), "test_work": (1, 3)}


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({}, ["tests/sped"], "not found: tests/sped"),
        ({}, ["tests/speed", "--no-such"], "unrecognized arguments: --no-such"),
        ({"tests/conftest.py": "import nothing"}, ["tests/speed"], "No module named 'nothing'"),
        ({"tests/speed/test_a.py": "import nothing"}, ["tests/speed"], "No module named 'nothing'"),
    ],
)
def test_a_mistake_gets_pytests_own_message(tested, files, arguments, words):
    write(tested, files, arguments)
    output = " ".join(tested.run(status=1).split())
    assert (words in output, "asv_paired/measure" in output) == (True, False), output


def test_a_file_that_is_skipped_as_a_whole_is_named(tested):
    skipped = "import pytest\npytest.importorskip('nothing')\n" + SIMPLE
    write(tested, {"tests/speed/test_a.py": skipped}, ["tests/speed", "--benchmark-disable-gc"])
    assert "skips the whole of test_a.py" in tested.run("-b", "just-discover")


BY_PATH = "sys.path.insert(0, os.path.dirname(__file__) + '/../toy')\nfrom core import work"


@pytest.mark.parametrize(
    ("folder", "lines", "status"),
    [
        ("toy", "import toy.other\nfrom toy.core import work", 1),
        ("src/toy", "from src.toy.core import work", 1),
        ("toy", BY_PATH, 2),
    ],
    ids=["a namespace package", "through its folder", "by its path"],
)
def test_the_checkout_never_stands_in_for_a_build(guest, folder, lines, status):
    shutil.rmtree(guest.path / "suite")
    shutil.rmtree(guest.path / "toy")
    guest.package = "tests"
    guest.configure(build_command=f"python -m zipfile -c {{build_cache_dir}}/toy.whl {folder}")
    core = "import tests\ndef work(): tests.now += {}"
    test = f"""import os, sys, pytest, tests\n{lines}
@pytest.mark.benchmark(timer=lambda: tests.now)
def test_it(benchmark): benchmark(work)"""
    files = {"tests/__init__.py": "now = 0\n", "tests/test_it.py": test, f"{folder}/other.py": ""}
    files["conftest.py"] = "import toy.other" if folder == "toy" else ""
    write(guest, files | {f"{folder}/core.py": core.format(1)}, ["tests"])
    write(guest, {f"{folder}/core.py": core.format(3)}, ["tests"])
    output = guest.gate("^test_", commits=("HEAD~1", "HEAD"), status=status)
    assert ("imported from the checkout" in output) == (status == 2)


def test_an_existing_environment_is_measured_as_it_is_installed(tested, tmp_path):
    write(tested, {"tests/speed/test_a.py": SIMPLE})
    packages = environments.create(tmp_path / "venv", environments.PYTEST)
    shutil.copytree(tested.path / "toy", packages / "toy")
    tested.commit("COST = 3.0")
    tested.asv("run", f"-Eexisting:{tmp_path}/venv/bin/python", "--set-commit-hash=HEAD~1")
    (result,) = load(tested.path / ".asv/results").results
    assert result.rows["test_a.test_work"].outcomes == [1]


def test_files_of_one_name_are_kept_apart_and_a_case_keeps_its_version(tested):
    def listed():
        tested.run("-b", "just-discover")
        entries = json.loads((tested.path / ".asv/results/benchmarks.json").read_text())
        return {
            x: y["version"] for x, y in entries.items() if x.startswith("test") and x != "version"
        }

    marked = "import pytest\n@pytest.mark.parametrize('n', {})\ndef test_n(benchmark, n): pass"
    write(tested, {"tests/speed/test_other.py": marked.format([1])}, ["tests"])
    first = listed()
    assert set(first) == {"tests_other_test_other.test_work", "tests_speed_test_other.test_n"}
    write(tested, {"tests/speed/test_other.py": marked.format([1, 2])}, ["tests"])
    assert listed() == first
