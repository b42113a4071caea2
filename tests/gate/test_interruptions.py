"""Kills, and two runs at once."""

import signal

import psutil
import pytest

from asv_paired import asv_compat

from .project import wait_until

GATE = ("continuous", "main", "HEAD", "-b", "cost.1")


def processes_in(marks):
    return marks.read_text().split() if marks.exists() else []


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def interrupt(project, arguments, marks, number, after):
    with project.start(
        *arguments, project.existing, MARKS=str(marks), HANG_AFTER=str(after)
    ) as process:
        wait_until(lambda: len(processes_in(marks)) > after)
        process.send_signal(number)
        output = process.communicate(timeout=60)[0]
    wait_until(lambda: not any(map(is_running, processes_in(marks))))
    marks.unlink()
    return process.returncode, output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_comparison_leaves_no_process_and_resumes(guest, tmp_path, number):
    marks = tmp_path / "marks"
    guest.gate("cost.2")
    guest.commit("COST = 2")
    stored = guest.stored()
    status, output = interrupt(guest, GATE, marks, number, after=8)
    assert guest.stored() == stored
    if number == signal.SIGINT:
        assert status == 130
        assert "undecided  track_cost(1)" in output
    assert "left 4 paired runs" in guest.asv(*GATE, guest.existing, status=1, MARKS=str(marks))
    assert len(processes_in(marks)) == 2 * (len(guest.report["cases"][0]["ratios"]) - 4)
    assert not list(guest.path.glob(".asv/paired/progress/*"))


def test_a_run_leaves_no_process_and_resumes(guest, tmp_path):
    marks = tmp_path / "marks"
    run = ("run", "--set-commit-hash", "HEAD", "-b", "exact")
    guest.variables["ASV_PYTHONPATH"] = str(guest.path)
    interrupt(guest, run, marks, signal.SIGKILL, after=1)
    assert "left 1 samples" in guest.asv(*run, guest.existing, MARKS=str(marks))
    assert len(processes_in(marks)) == 1


def test_a_second_run_waits_for_the_first(guest, tmp_path):
    marks = tmp_path / "marks"
    with guest.start(*GATE, guest.existing, MARKS=str(marks), HANG_AFTER="0") as first:
        wait_until(lambda: processes_in(marks))
        with guest.start(*GATE, guest.existing, "--quick") as second:
            said = second.stdout.readline()
            first.kill()
            second.communicate(timeout=60)
    assert f"Waiting for another run in this checkout (process {first.pid})" in said
    assert second.returncode == 0


def test_a_write_that_fails_half_way_keeps_the_stored_file(tmp_path):
    results = asv_compat.Results({"machine": "one"}, {}, "abc", 0, "3.11", "env", {})
    results.save(str(tmp_path))
    earlier = (tmp_path / "one/abc-env.json").read_text()
    results.params["cpu"] = object()
    with pytest.raises(TypeError, match="not JSON serializable"):
        results.save(str(tmp_path))
    assert (tmp_path / "one/abc-env.json").read_text() == earlier
