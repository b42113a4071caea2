"""Benchmarks that start processes of their own, and other jobs on the machine."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from asv_paired.measure.faults import Fault
from asv_paired.measure.paired_run import paired_run
from asv_paired.measure.processes import fork
from asv_paired.measure.worker import Pace, Workload

from .project import wait_until
from .test_interruptions import is_running, processes_in

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

# In its parent's group, in a session of its own, with no environment too, and as an orphan.
HELPERS = """
import os, subprocess
def start(command="exec sleep 100"):
    shell = partial(subprocess.Popen, shell=True, stdout=subprocess.PIPE)
    alone = partial(shell, start_new_session=True)
    pids = [shell(command).pid, alone(command).pid, alone(command, env=BARE).pid]
    pids.append(int(alone(f"({command}) > /dev/null & echo $!").communicate()[0]))
    with open(os.environ["MARKS"], "a") as file:
        print(*pids, file=file)
    return pids
from functools import partial
BARE, mine = {}, []
"""
# Fails unless the helpers of the other side, and those alone, are stopped.
WATCHING = """
import os, time, toy
def state(pid):
    try:
        return open(f"/proc/{pid}/stat").read().split()[2]
    except OSError:
        return "Z"
def track_helpers():
    deadline = time.monotonic() + 5
    others = set(map(int, open(os.environ["MARKS"]).read().split())) - set(toy.mine)
    while {state(x) for x in others} - {"T", "Z"}:
        assert time.monotonic() < deadline
    assert not {state(x) for x in toy.mine} & {"T", "Z"}
    return 1
"""


@pytest.fixture
def marks(guest, tmp_path):
    (path := tmp_path / "marks").touch()
    guest.variables["MARKS"] = str(path)
    yield path
    for pid in filter(is_running, processes_in(path)):
        os.kill(int(pid), signal.SIGKILL)


def assert_all_end(marks):
    assert processes_in(marks)
    wait_until(lambda: not any(map(is_running, processes_in(marks))))


@pytest.mark.parametrize("when", ["import", "setup"])
def test_helpers_stop_with_their_worker_and_end_with_it(guest, marks, when):
    guest.commit(HELPERS + "mine += start()" * (when == "import"))
    guest.commit("COST = 2")
    guest.write_suite(WATCHING + "def setup(): toy.mine += toy.start()" * (when == "setup"))
    guest.gate("helpers", commits=["HEAD"])
    assert guest.verdicts == {"track_helpers": "unchanged"}
    assert_all_end(marks)


def test_busy_helpers_on_one_core_are_a_slowdown(guest, marks):
    guest.commit(HELPERS + "def setup(): pass")
    guest.commit("def setup(): mine or mine.extend(start('while :; do :; done'))")
    guest.write_suite("from toy import setup\ndef time_sum(): sum(range(1000))")
    core = str(min(os.sched_getaffinity(0)))
    guest.gate("sum", "--cpu-affinity", core, "-a", "warmup_time=0.01", commits=["HEAD"], status=1)
    assert guest.report["cases"][0]["ratio"] > 1.3
    assert_all_end(marks)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_no_helper_stopped_or_running(guest, marks, number):
    """The first side's are stopped. The second side hangs before its own have been seen."""
    guest.commit(HELPERS)
    guest.commit("COST = 2")
    guest.write_suite(
        "import os, time, toy\ndef track_hang():\n"
        "    is_second = os.path.getsize(os.environ['MARKS'])\n"
        "    toy.BARE = None if is_second else {}\n"
        "    toy.start()\n"
        "    time.sleep(100 * bool(is_second))\n"
        "    return 1"
    )
    with guest.start("continuous", "HEAD", guest.existing, "-b", "hang") as process:
        wait_until(lambda: len(processes_in(marks)) == 8)
        process.send_signal(number)
        process.communicate(timeout=60)
    assert_all_end(marks)


SPIN = "import time\nwhile time.process_time() < {}: pass"


@contextlib.contextmanager
def on_one_core(call):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    yield Workload(lambda number: call() or 1, number=1, warmup_seconds=0, max_slices=1)


def load_of(call):
    (side,) = paired_run([(fork, partial(on_one_core, call))], Pace())
    assert side["kind"] == "done", side
    return side["load"]


def test_another_job_on_the_same_core_is_load():
    with subprocess.Popen([sys.executable, "-c", SPIN.format(10)]) as job:
        os.sched_setaffinity(job.pid, {min(os.sched_getaffinity(0))})
        others, available = load_of(partial(time.sleep, 0.3))
        job.kill()
    assert others > 0.5 * available


def test_the_benchmarks_own_work_is_no_load(monkeypatch):
    """With the machine's counters held still, all that is left is minus our own time."""

    def work():
        command = [sys.executable, "-c", SPIN.format(0.2)]
        subprocess.run(command, check=True)
        command[-1] += "\nprint(flush=True); time.sleep(100)"
        work.helper = subprocess.Popen(command, stdout=subprocess.PIPE)
        work.helper.stdout.readline()
        exec(SPIN.format(0.2))

    still = psutil.cpu_times(percpu=True)
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: still)
    assert load_of(work).others < -0.5


def test_a_repeated_call_is_really_made():
    batches = []
    loop = Fault(repeats=3).planted_in(lambda number: batches.append(number) or 1)
    assert (loop(5), batches) == (3, [5, 5, 5])
