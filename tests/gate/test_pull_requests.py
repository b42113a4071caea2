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
    """A change of pyproject.toml that leaves its dependencies alone is no difference either."""
    for width in (80, 100):
        tables = f'[project]\nname = "toy"\ndependencies = ["pytest>=1"]\n[tool.x]\nwidth = {width}'
        commit_files(guest, {"README": f"{width} words", "pyproject.toml": tables})
    output = guest.gate("exact", commits=["HEAD"], MARKS=str(tmp_path / "marks"))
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


def entry(pattern="track_cost(1)", ratio="1.5", reason="It checks for *NaN* now."):
    return f"[[slowdown]]\npattern = '{pattern}'\nratio = {ratio}\nreason = '{reason}'\n"


def test_an_accepted_slowdown_passes_once_and_for_its_cases_alone(guest):
    (guest.path / FILE).write_bytes(f"\ufeff{entry()}".replace("\n", "\r\n").encode())
    guest.commit("COST = 1.5")
    output = guest.gate("cost.1", in_full=True)
    assert re.search(r"accepted +track_cost\(1\) +1.50", output)
    assert "It checks for *NaN* now." in output
    assert output.endswith("Slower, and accepted: 1 case.\n")
    guest.gate("exact", status=1)
    assert guest.verdicts == {"track_cost(1)": "accepted", "track_cost(2)": "slower"}

    (guest.path / FILE).write_text(entry(reason="Put in other words."))
    guest.commit("COST = 2")
    guest.gate("cost.1", status=1)
    output = guest.gate("cost.1", commits=["HEAD"], status=1)
    assert "so it allows nothing further" in " ".join(output.split())
    (guest.path / FILE).write_text(entry() + entry(ratio="1.3"))
    guest.gate("cost.1", commits=["HEAD^", "WORKTREE"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (entry(ratio="'30%'"), "must be a number above 1, not '30%'"),
        (entry(reason=" "), "the reason of entry 1"),
        (entry().replace("[[slowdown]]", "[slowdown]"), "must start with the line [[slowdown]]"),
        (entry().replace("reason", "why"), "a pattern, a ratio and a reason"),
        (entry(ratio="1,5"), "line 3"),
    ],
)
def test_a_mistake_in_the_file_is_named(guest, text, message):
    commit_files(guest, {FILE: text})
    output = guest.gate("cost.1", status=2)
    assert FILE in output
    assert message in output
