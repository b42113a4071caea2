"""What a pull request gets: identical builds, a strict mode, and slowdowns that are accepted."""

import re

import pytest

FILE = "accepted-slowdowns.toml"


def commit_files(guest, files):
    for name, text in files.items():
        (guest.path / name).write_text(text)
    guest.git("add", "--all")
    guest.git("commit", "-q", "-m", "Files")


def test_identical_builds_pass_with_no_call(guest, tmp_path):
    commit_files(guest, {"README": "Words"})
    output = guest.gate("exact", MARKS=str(tmp_path / "marks"))
    assert output.endswith("Both commits build the same files, so no time can differ.\n")
    assert (guest.report["identical"], (tmp_path / "marks").exists()) == (True, False)


def test_identical_builds_do_not_hide_a_broken_suite(guest):
    commit_files(guest, {"suite/cases.py": "def track_new(): return 1 / 0"})
    assert "ZeroDivisionError" in guest.gate("track", status=2)
    assert guest.verdicts["track_cost(1)"] == "unchanged"


def test_the_strict_mode_fails_on_undecided(guest):
    guest.commit("# nothing")
    guest.configure(asv_paired={"strict": True})
    assert "strict mode: 2 cases" in guest.gate("exact", "--quick", in_full=True, status=3)
    output = guest.gate("exact", "--quick", in_full=True, BENCH_STRICT="0")
    assert "No regression was found" not in output
