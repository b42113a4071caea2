"""What `asv run`, `asv show` and `asv compare` make of stored results."""

import json
import os
import sys

import pytest

from asv_paired.cases import cases_of
from asv_paired.machine import usable_cores
from asv_paired.selection import select
from asv_paired.store.results import load
from benchmarks.plugin.settings import SETTINGS


def results_of(project):
    return load(project.path / ".asv/results").results


def test_a_damaged_result_is_set_aside_and_measured_again(guest):
    guest.run("-b", "exact")
    (result,) = results_of(guest)
    for number, damaged in enumerate([result.path.read_bytes()[:200], b"[]", b"\xff\0"], 1):
        result.path.write_bytes(damaged)
        assert "cut off or damaged" in guest.run("-b", "exact")
        assert results_of(guest)[0].rows["exact.track_cost"].outcomes == [1, 2]
        set_aside = result.path.parent.glob(f"*.damaged-{number}")
        assert [x.read_bytes() for x in set_aside] == [damaged]


@pytest.mark.skipif(os.cpu_count() < 2 or sys.platform != "linux", reason="needs two cores")
def test_an_affinity_has_a_series_of_its_own(project):
    project.run("-b", "exact", KERNELOPS_NUM_THREADS="")
    before = project.stored()
    project.run("-b", "exact", "--cpu-affinity", "0", KERNELOPS_NUM_THREADS="")
    assert before.items() < project.stored().items()
    (confined,) = (x.conditions for x in results_of(project) if "BENCH_AFFINITY" in x.conditions)
    assert confined["BENCH_THREADS"] == "1"
    assert {"BENCH_ISA", "BENCH_BLAS"} < confined.keys()


def test_the_users_own_machine_file_is_read_and_never_written(project):
    file = project.path.parent / ".asv-machine.json"
    file.write_text(text := json.dumps({"version": 1, "mine": {"machine": "mine", "cpu": "Z80"}}))
    project.run("-b", "exact")
    project.run("-b", "exact", "--machine", "mine")
    assert file.read_text() == text
    assert sorted(x.machine["cpu"] == "Z80" for x in results_of(project)) == [False, True]


def test_a_profile_leaves_the_times_as_they_are(project):
    project.edit("def relu(x): time.sleep(0.11); return x.clip(0)")
    project.write_suite("def timeraw_pass(): return 'pass'")
    project.run("-b", "Toy(relu, cpu)", "-b", "timeraw", "--profile", "-a", "rounds=4")
    (result,) = results_of(project)
    assert result.rows["timed.Toy.track_time"].outcomes[0] > 0.11
    assert result.rows["cases.timeraw_pass"].outcomes[0] > 0
    stored = json.loads(result.path.read_text())
    assert stored["results"]["timed.Toy.track_time"][stored["result_columns"].index("profile")]


def test_the_options_of_a_run_work_or_say_that_they_do_not(project):
    project.configure(launch_method="spawn")
    project.write_suite(
        "import os, time\nPID = os.getpid()\ndef track_forked(): return int(PID != os.getpid())\n"
        "def track_slow(): time.sleep(30)\ntrack_slow.timeout = 60"
    )
    output = project.run("-b", "cases", "-a", "repeat=50", "-a", "timeout=2", status=2)
    assert "-a repeat: no effect on cases.track_forked and 1 more" in output
    rows = results_of(project)[0].rows
    assert rows["cases.track_forked"].outcomes == [0]
    assert "timed out" in rows["cases.track_slow"].outcomes[0]


def test_show_and_compare_find_each_case_once(project):
    base, head = project.git("rev-parse", "HEAD"), project.commit("COST = 2")
    project.gate("exact", status=1)
    for commit in (base, head):
        project.run("-b", "exact", commit=commit)
    for options in ([], ["--python", "same"], ["-E", "existing"]):
        assert project.asv("compare", "main", "HEAD", *options).count("track_cost(1)") == 1
        shown = project.asv("show", "HEAD", "-b", "track_cost(1)", *options)
        assert shown.count("exact.track_cost") == 1
        assert "BENCH_MODEfull" in shown
    assert "No result is of conda" in project.asv("show", "HEAD", "-E", "conda", status=1)


def suite_of(*names, params=(("'a b'", "'c+'"), ("1", "'1'"))):
    listed = ({"name": name, "params": params, "param_names": ["x", "y"]} for name in names)
    return cases_of(map(SETTINGS.describe, listed))


def test_each_case_has_its_own_label_and_every_spelling_selects_it():
    cases = suite_of("m.A.time_x", "m.A.time_y", "n.A.time_y", "m.B.track_time", "time_top")
    assert len({case.label for case in cases}) == len(cases)
    assert [case.label for case in cases[::4]] == [
        f"{name}(a b, 1)" for name in ("A.time_x", "m.A.time_y", "n.A.time_y", "B", "time_top")
    ]
    for case in cases:
        for text in (case.label, case.asv_name, f"{case.label}, in some calls", f"^{case.label}$"):
            assert select(cases, [text]) == [case]
        assert case in select(cases, [case.pattern])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"outer/inner/cpu.max": "max 100000\n", "outer/cpu.max": "250000 100000\n"}, 3),
        ({"cpu/old/cpu.cfs_quota_us": "200000\n", "cpu/old/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_quotas_of_both_cgroup_versions_count(monkeypatch, tmp_path, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files["proc/self/cgroup"] = "5:memory:/x\n4:cpu,cpuacct:/old\n0::/outer/inner\n"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == expected
