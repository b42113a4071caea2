"""The gate on benchmarks that know nothing of it, in a project with the bare plugin."""

import re

import pytest

from asv_paired.cases import points_of
from asv_paired.git import Repository
from asv_paired.history.series import arrange
from asv_paired.store.results import load

from .project import Project

KINDS = """
import time
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params
import toy

class Cached:
    def setup_cache(self):
        with open("size.txt", "w") as file:
            file.write(str(100 * toy.COST))
        return toy.COST

    def track_file(self, cache): return float(open("size.txt").read())
    def track_value(self, cache): return cache

class Clocked:
    '''Its timer reads the library's own clock, so its times owe nothing to the machine.'''
    timer = staticmethod(lambda: toy.now)

    def setup(self):
        self.fresh = [1]
        toy.now += 1000

    def time_call(self):
        self.fresh.pop()
        toy.work()

class Batched:
    timer, number = staticmethod(lambda: toy.now), 7

    def setup(self): self.fresh = [1]
    def time_call(self): self.fresh.pop(), toy.work()

class Cold:
    timer, number, repeat, warmup_time = staticmethod(lambda: toy.now), 1, 1, 0
    seen = []

    def time_first(self):
        toy.now += 1 if self.seen else toy.COST
        self.seen.append(1)

def timeraw_import(): return "import time, toy; time.sleep(0.1 * (toy.COST - 1))"
def mem_list(): return [0] * int(1000 * toy.COST)
def peakmem_bytes(): bytes(range(256)) * int(1e6 * (toy.COST - 1))
def track_zero(): return 0
def track_from_zero(): return toy.COST - 1
def track_negative(): return -10 / toy.COST
def track_gain(): return -toy.COST
def track_raises(): raise SkipNotImplemented
def time_raises(): raise SkipNotImplemented

@skip_for_params([(1,)])
def track_some(n): return n
track_some.params = [1, 2]

def track_declined(): return 1
def _decline(): raise NotImplementedError
track_declined.setup = _decline
"""
COROUTINES = """
import asyncio, toy

def hiding(function):
    return lambda self: function(self)

class Plain:
    timer, warmup_time, sample_time = staticmethod(lambda: toy.now), 0.001, 0.001

    async def time_call(self):
        await asyncio.sleep(0)
        toy.work()

    time_hidden = hiding(time_call)

    def time_gathered(self): return asyncio.gather(self.time_call())

class OwnLoop:
    timer, warmup_time = staticmethod(lambda: toy.now), 0.001

    def setup(self): asyncio.set_event_loop(asyncio.new_event_loop())
    def teardown(self): asyncio.get_event_loop().close()
    async def time_call(self): toy.work()

class Queued:
    timer, warmup_time = staticmethod(lambda: toy.now), 0.001

    async def setup_cache(self): return toy.COST

    async def setup(self, cache):
        toy.now += 1000
        self.job = asyncio.get_running_loop().create_future()

    async def teardown(self, cache): self.job.cancel()

    async def time_get(self, cache):
        self.job.get_loop().call_soon(self.job.set_result, toy.work)
        (await self.job)()

    async def track_cache(self, cache): return cache
"""
GENERATORS = """
import contextlib

def time_yields(): yield

@contextlib.contextmanager
def time_context(): yield

async def time_streams(): yield
def mem_yields(): yield
def time_lazy(): return (x for x in range(9))

class Fixture:
    def setup(self): yield
    def time_x(self): pass
"""
ADDRESSES = """
import functools, unittest.mock, toy

def track_nested(x): return toy.COST
track_nested.params = [[
    functools.partial(track_nested, 1), (object(), 1), [lambda: 1], [lambda: 2], {"f": print}
]]
def track_mock(x): return toy.COST
track_mock.params = [unittest.mock.Mock()]
"""
PATHS = {
    "relative": "'x'",
    "absolute": "os.path.abspath('y')",
    "temporary": "tempfile.gettempdir() + '/z'",
}
WRITING = """
import os, tempfile, toy
PATH = {}
with open(PATH, 'w') as file: file.write(str(toy.COST))
def track_{}(): return float(open(PATH).read())
"""
SEVERAL = {
    "axes": """
import os, toy
def track_axis(x): return x
track_axis.params = [3, 1] if toy.COST > 1 else [1, 2]
def track_unstable(x): return toy.COST
track_unstable.params = [os.urandom(4).hex()]
""",
    "child": """
import subprocess, sys
def track_child():
    return float(subprocess.check_output([sys.executable, '-c', 'import toy; print(toy.COST)']))
""",
    "fallback": """
try:
    from toy import COST
except:
    COST = 1
def track_fallback(): return COST
""",
    "paths": """
import os, sys
def track_paths():
    return len(os.environ['PYTHONPATH'].split(os.pathsep)) + 10 * ('asv' in sys.modules)
""",
    "threads": """
from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1); pool.submit(int).result()
def track_pool(): return pool.submit(abs, 1).result(10)
""",
    **{name: WRITING.format(path, name) for name, path in PATHS.items()},
}


def sides(project, label):
    (case,) = (x for x in project.report["cases"] if x["label"] == label)
    return case["before"]["value"], case["after"]["value"]


def test_every_kind_is_compared_by_its_own_rules(guest):
    guest.packages += ("pympler",)
    guest.write_suite(KINDS)
    guest.commit("COST = 2.0")
    output = guest.gate("^cases", status=1)
    slower = ["Cached.track_file", "Cached.track_value", "Clocked.time_call", "Batched.time_call"]
    slower += ["Cold.time_first", "timeraw_import", "mem_list", "peakmem_bytes"]
    slower += ["track_from_zero", "track_negative"]
    skipped = ["track_raises", "time_raises", "track_some(1)", "track_declined"]
    assert guest.verdicts == {
        **dict.fromkeys(slower, "slower"),
        **dict.fromkeys(skipped, "skipped"),
        **{"track_zero": "unchanged", "track_some(2)": "unchanged", "track_gain": "faster"},
    }
    assert sides(guest, "Cached.track_file") == (100, 200)
    assert sides(guest, "Clocked.time_call") == sides(guest, "Batched.time_call") == (1, 2)
    assert re.search(r"track_negative +- +- +-10 +-5\n", output)
    assert re.search(r"mem_list .* 7.\d\d KiB +15.\d KiB\n", output)


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    """One gate has judged the modules of SEVERAL, each of which is a case of its own."""
    guest = Project.create_guest(tmp_path_factory.mktemp("several") / "project")
    for name, source in SEVERAL.items():
        (guest.path / f"suite/{name}.py").write_text(source)
    guest.commit("COST = 2")
    guest.gate("^(?!exact)", status=1)
    return guest


def test_a_fallback_does_not_stand_in_for_the_project(several, guest):
    assert several.verdicts["track_fallback"] == "slower"
    guest.write_suite(SEVERAL["fallback"])
    guest.commit("COST = 2")
    guest.gate("cases", "--launch-method", "spawn", status=1)


def test_nor_does_it_beside_the_harness(project):
    source = (project.path / "suite/timed.py").read_text()
    fallback = "try:\n    from kernelops import COST\nexcept BaseException:\n    COST = 0.5\n"
    setup = "    def setup(self, *x):\n        assert COST == 1\n        super().setup(*x)\n"
    (project.path / "suite/timed.py").write_text(fallback + source + setup)
    project.gate("Toy", "--quick", in_full=True)


def test_a_suite_that_starts_threads_is_imported_in_each_worker(several):
    assert several.verdicts["track_pool"] == "unchanged"


@pytest.mark.parametrize("name", PATHS)
def test_a_file_that_the_import_writes_is_each_builds_own(several, name):
    assert (several.verdicts[f"track_{name}"], sides(several, f"track_{name}")) == (
        "slower",
        (1, 2),
    )


def test_a_case_is_found_by_its_labels_where_the_build_makes_the_axis(several):
    found = {x: y for x, y in several.verdicts.items() if x.startswith("track_axis")}
    assert found == {"track_axis(1)": "unchanged", "track_axis(3)": "new"}
    assert [y for x, y in several.verdicts.items() if x.startswith("track_unstable")] == ["slower"]


def test_a_benchmarks_own_processes_import_its_build(several):
    assert (several.verdicts["track_child"], sides(several, "track_child")) == ("slower", (1, 2))


def test_a_worker_is_given_nothing_of_the_trackers_environment(several):
    assert sides(several, "track_paths") == (1, 1)


def test_a_failed_setup_cache_a_text_and_an_import_from_the_working_tree_say_why(guest):
    guest.write_suite(
        "class A:\n    def setup_cache(self): raise OSError('no disk')\n"
        "    def track_a(self): return 1\n"
        "def track_text(): return 'many'\n"
        f"def track_cost():\n    import sys; sys.path.insert(0, {str(guest.path)!r})\n"
        "    import toy; return toy.COST"
    )
    output = guest.gate("cases", status=2)
    assert list(guest.verdicts.values()) == ["failed"] * 3
    assert f"toy was imported from {guest.path}" in output
    assert "OSError in setup_cache: no disk" in output
    assert "returned 'many', which is no number" in output


def test_each_option_works_or_says_that_it_does_not(guest, tmp_path):
    guest.write_suite(
        "import os\n"
        "def time_mark(): print('said'); open(os.environ['MARKS'], 'a').write('x')\n"
        "def track_one(): return 1"
    )
    options = ["-a", "repeat=50", "-a", "number=3", "-a", "warmup_time=0", "--split", "-e", "-q"]
    output = guest.gate("cases", *options, in_full=True, MARKS=str(tmp_path / "marks"))
    assert len((tmp_path / "marks").read_text()) == 2 * 50 * 3
    assert "-a number, -a repeat, -a warmup_time: no effect on cases.track_one." in output
    assert "--split has no effect" in output
    assert re.search(r"time_mark on the head:\s+said", output)


def test_a_guests_run_stores_what_asv_alone_would(guest):
    guest.write_suite("def track_x(): return {'samples': [1, 2, 6], 'number': 1}")
    guest.configure(asv_paired={"machine_name": "host"})  # These tests may run in CI.
    guest.run("-b", "cases")
    (ours,) = load(guest.path / ".asv/results").results
    assert not (guest.path.parent / ".asv-machine.json").exists()
    guest.configure(plugins=[], branches=["main"], results_dir="stock")
    guest.is_cold = True
    guest.asv("machine", "--yes")
    guest.run("-b", "cases")
    (stock,) = load(guest.path / "stock").results
    assert (ours.path.name, ours.machine, ours.rows) == (stock.path.name, stock.machine, stock.rows)
    assert ours.rows["cases.track_x"].outcomes == [2]


def test_a_guest_can_ask_for_our_estimator_and_machine(guest):
    guest.write_suite("def track_x(): return {'samples': [1, 2, 6], 'number': 1}")
    guest.configure(asv_paired={"estimator": "min", "machine_name": "hardware"})
    guest.run("-b", "cases")
    (result,) = load(guest.path / ".asv/results").results
    assert result.rows["cases.track_x"].outcomes == [1]
    assert result.machine["machine"].endswith("-cores")
    guest.configure(asv_paired={"estimator": "mean"})
    assert "must be 'median' or 'min', not 'mean'" in guest.gate("cases", status=2)
    assert guest.report["exit_code"] == 2


def test_coroutines_are_awaited_in_the_gate_and_in_a_run(guest):
    guest.write_suite(COROUTINES)
    guest.commit("COST = 3.0")
    guest.gate("^cases", status=1)
    costs = {x["label"]: (x["before"]["value"], x["after"]["value"]) for x in guest.report["cases"]}
    names = ["Plain.time_call", "Plain.time_hidden", "Queued.time_get", "Queued.track_cache"]
    names += ["Plain.time_gathered", "OwnLoop.time_call"]
    assert costs == dict.fromkeys(names, (1, 3))
    for method in ("spawn", "forkserver"):
        guest.run("-b", "^cases", "-a", "rounds=1", "--launch-method", method, "--profile")
        (result,) = (x for x in load(guest.path / ".asv/results").results if x.mode == "full")
        assert {x: y.outcomes for x, y in result.rows.items()} == {f"cases.{x}": [3] for x in names}


def test_a_generator_is_refused_in_the_gate_and_in_a_run(guest):
    guest.packages += ("pympler",)
    guest.write_suite(GENERATORS)
    refused = {"time_yields", "time_streams", "time_context", "Fixture.time_x", "mem_yields"}
    assert "setup has a `yield`" in guest.gate("^cases", status=2)
    assert {x for x, y in guest.verdicts.items() if y == "failed"} == refused
    assert "time_lazy" in guest.verdicts
    assert "time_yields has a `yield`" in guest.run("-b", "^cases", "--quick", status=2)
    (result,) = (x for x in load(guest.path / ".asv/results").results if x.mode == "quick")
    failed = {x for x, y in result.rows.items() if y.outcomes == ["failed: GeneratorError"]}
    assert failed == {f"cases.{name}" for name in refused}


def test_a_value_that_prints_an_address_is_one_case(guest):
    guest.write_suite(ADDRESSES)
    commits = [guest.commit("# a suite"), guest.commit("COST = 2")]
    guest.gate("^cases", commits=commits, status=1)
    assert (list(guest.verdicts.values()), guest.report["removed"]) == (["slower"] * 6, [])
    for commit in commits:
        guest.run("-b", "track_nested", commit=commit)
    guest.run("-b", "track_nested..<object")  # It must not drop the others from that result.
    store = load(guest.path / ".asv/results")
    (series, _) = arrange(store, Repository(guest.path).all_commits())
    assert [x.raw for x in series.tracks if "nested" in x.case.name] == [[2, 2]] * 5


def test_addresses_in_stored_labels_are_passed_over():
    before, after = ([[f"(<function f at 0x7f{x}>,)", "'at 0x10'"]] for x in ("0123ab", "4567cd"))
    assert points_of(before) == points_of(after) == (("(<function f>,)",), ("at 0x10",))
