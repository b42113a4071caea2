"""Every command, as a user of another project would type it."""

import csv
import json
import re
import shutil
import sys

import pytest

from asv_paired.store.results import load

PYTHON = "{}.{}".format(*sys.version_info)
COST = ("-b", "track_cost")
# A count has no noise, so one paired run decides it.
ONCE = ("--no-stats", "-a", "rounds=1")


def measured(guest, mode="full"):
    return {x.commit for x in load(guest.path / "results").results if x.mode == mode}


def test_the_gate_judges_every_kind_and_leads_to_the_cause(guest):
    first, _, culprit, _ = guest.commits
    (guest.path / "builds").mkdir()
    (guest.path / "builds/mine").write_text("mine")
    guest.configure(install_command=None, uninstall_command=None)  # asv's own, which are pip's
    before = guest.run("git", "status", "--porcelain")
    # Wide of any noise: what is slower here takes twice as long.
    output = guest.run("asv", "continuous", first, "master", "-f", "1.5", status=1)
    cases = {x["label"]: x for x in guest.report["cases"]}
    slower = {label for label, case in cases.items() if case["verdict"] == "slower"}
    expected = {"Sizes.mem_list", *(f"time_count({n})" for n in (1000, 10_000, 100_000))}
    expected |= {f"Counts.track_{x}" for x in ("cost", "script", "major_version", "rate")}
    assert expected <= slower <= expected | {"time_count(10)", "time_count(100)"}
    verdicts = [cases[f"Counts.track_{x}"]["verdict"] for x in ("depth", "errors", "unready")]
    assert verdicts == ["faster", "unchanged", "skipped"]
    rates = ["time_count(10)", "Text.time_words(10, greek)", "time_at_the_top"]
    assert [cases[x]["throughput_unit"] for x in rates] == ["items/s", "B/s", "FLOP/s"]
    assert sum(case["ratio"] is None for case in cases.values()) == 2
    assert guest.run("git", "status", "--porcelain") == before
    assert (guest.path / "builds/mine").read_text() == "mine"
    assert not (guest.folder / ".asv-machine.json").exists()
    assert "asv find" in output
    guest.run("git", "checkout", "-q", "asv.conf.json")
    assert f"found: {culprit[:8]}" in guest.run("asv", "find", f"{first}..master", "track_cost")


def test_the_working_tree_against_the_configured_branch(guest):
    guest.replace("src/meadow/__init__.py", "COST = 2", "COST = 4")
    guest.replace("benchmarks/matmul.py", "def track_errors", "def _errors")
    output = guest.run("asv", "continuous", "MAINLINE", "WORKTREE", "-b", "Counts", *ONCE, status=1)
    assert "WORKTREE" in output
    assert "against master" in output
    assert "Slower: 3 cases. Removed from the suite, and not compared: 1 case." in output


def test_only_a_full_result_makes_a_commit_measured(guest):
    *_, before, last = guest.commits
    guest.run("asv", "continuous", before, last, *COST, *ONCE)
    guest.run("asv", "run", "--quick", *COST)
    guest.run("asv", "run", f"{before}^!", "-b", "track_depth")
    assert measured(guest) == {before}
    guest.run("asv", "run", f"{last}^!", "--skip-existing-commits", *COST)
    assert measured(guest) == {before, last}
    assert "No commit hashes" in guest.run("asv", "run", "NEW", *COST, status=1)
    guest.run("asv", "rm", "-y", f"commit_hash={last}")
    guest.run("asv", "continuous", before, last, *COST, *ONCE)
    assert "(4 commits" in guest.run("asv", "run", "NEW", *COST)


def test_a_history_is_measured_shown_published_and_exported(guest, visit):
    guest.replace("asv.conf.json", '"requirements"', '"links": false, "requirements"')
    guest.run("asv", "run", "-a", "rounds=1", "-a", "repeat=2", "-a", "warmup_time=0", "--profile")
    assert "4 of 4 commits" in guest.run("asv-paired", "history", "Counts|mem_list|count..?1000.$")
    compared = guest.run("asv", "compare", "v1.0", "v2.0", "--python", PYTHON)
    assert re.search(r"\+ +\| 1 +\| 2 +\| 2.* matmul.Counts.track_cost", compared)
    assert "timeraw_import" in guest.run("asv", "show", "master", "-E", "virtualenv")
    guest.run("asv", "update")
    guest.run("asv", "gh-pages", "--no-push")
    assert "Overview · meadow-tools" in guest.run("git", "show", "gh-pages:index.html")
    guest.run("asv", "publish")
    assert not {"roofline.html", "peers.html"} & {x.name for x in (guest.path / "public").iterdir()}

    guest.run("asv-paired", "export", guest.folder / "all.csv")
    with (guest.folder / "all.csv").open(encoding="utf-8") as file:
        rows = {x["label"]: x for x in csv.DictReader(file) if x["commit"] == guest.commits[-1]}
    labels = ["Sizes.mem_list", "Sizes.peakmem_words", "Counts.track_depth", "timeraw_import"]
    assert [rows[x]["unit"] for x in labels] == ["bytes", "bytes", "inches", "seconds"]
    assert rows["Text.time_words(10, greek)"]["param_value"] == "greek"
    words = rows["Text.time_words(10, greek)"]
    assert float(words["value"]) * float(words["throughput"]) == pytest.approx(150)
    assert rows["Counts.track_rate"]["higher_is_better"] == "True"

    def text_of(address):
        page = visit(guest, address, site="public")
        if address.startswith(("history", "compare")):
            page.wait_for_selector("body[aria-busy=false]")
        return " ".join(page.inner_text("main").split())

    history = text_of("history.html?family=matmul")
    for words in ("Counts.track_depth 2 inches", "Counts.track_errors 0", "mem_list 15.7 KiB"):
        assert words in history
    assert re.search(r"time_count\(1000\) [\d.]+ us [\d.]+ us", text_of("compare.html"))
    assert "Double the cost" in text_of("index.html")
    pages = visit(guest, "index.html", site="public").inner_text("nav[aria-label=Pages]").split()
    assert pages == ["Overview", "Results", "History", "Compare", "Provenance"]
    assert f"virtualenv-py{PYTHON}" in text_of("provenance.html")


def test_a_history_ends_where_the_build_makes_an_axis(guest):
    axis = "    track_cost.params = [meadow.COST]\n    track_depth.unit"
    guest.replace("benchmarks/matmul.py", "    track_depth.unit", axis)
    guest.replace("benchmarks/matmul.py", "track_cost(self)", "track_cost(self, _)")
    output = guest.run("asv-paired", "history", "track_cost", "--minutes", "3")
    assert (output.count("For meadow-tools commit"), "4 of 4 commits" in output) == (4, True)
    listed = load(guest.path / "results").benchmarks
    assert listed["matmul.Counts.track_cost"]["params"] == [["2"]]


def test_both_profiles(guest):
    assert "__init__.py:" in guest.run("asv", "profile", "time_count(1000)")
    output = guest.run("asv-paired", "profile", "v1.0", "v2.0", "time_count(1000)")
    assert re.search(r"the whole call +[\d.]+ us +[\d.]+ us", output)
    assert "count (meadow/__init__.py)" in output


def test_a_calibration_prints_its_figures(guest):
    """Whether they meet the targets is for a quiet machine to say."""
    counts = ("--identical", "2", "--slowed", "2", "--trials", "identical,late,gross")
    output = guest.run("asv-paired", "calibrate", "Sorting", *counts, status=None, BENCH_BUDGET="2")
    assert re.search(r"identical: \d of 2 cases", output)
    assert re.search(r"late: \d of 2 cases caught", output)
    assert re.search(r"gross: \d of 1 cases caught", output)


def test_another_compiler_or_flag_builds_anew(guest):
    def wheels():
        return {x: x.stat().st_mtime_ns for x in guest.path.glob("env/*/asv-build-cache/*/*.whl")}

    guest.run("asv", "run", "-q", *COST)
    first = wheels()
    guest.run("asv", "run", "-q", *COST)
    assert wheels() == first
    guest.run("asv", "run", "-q", *COST, CFLAGS="-O0")
    assert len(wheels()) == 1
    assert not wheels().items() & first.items()


def test_every_environment_is_gated_in_a_series_of_its_own(guest):
    guest.configure(include=[{"python": PYTHON, "env_nobuild": {"SEASON": "winter"}}])
    output = guest.run("asv", "continuous", "v1.0", "v2.0", *COST, *ONCE, status=1)
    assert "Slower: 2 cases." in output
    results = load(guest.path / "results").results
    assert sorted(x.conditions.get("SEASON", "") for x in results) == ["", "", "winter", "winter"]
    assert {x.mode for x in results} == {"paired"}
    guest.run("asv", "run", "-q", *COST, "-E", f"virtualenv-py{PYTHON}-SEASONwinter")
    assert measured(guest, "quick")


def test_an_editable_install_is_refused(guest):
    guest.configure(install_command=["python -m pip install --no-build-isolation -e {build_dir}"])
    assert "editable" in guest.run("asv", "continuous", "v1.0", "v2.0", *COST, status=2)


def test_a_history_is_linked_and_a_change_is_narrowed_to_its_commit(guest):
    first, _, culprit, last = guest.commits
    case = ("-b", "time_count(10000)", "-a", "rounds=1")
    guest.replace("asv.conf.json", '"requirements"', '"links": false, "requirements"')
    for commit in (first, last):
        guest.run("asv", "run", f"{commit}^!", *case)
    assert not list(guest.path.glob("results/*/links/*"))
    guest.run("git", "checkout", "-q", "asv.conf.json")
    shutil.rmtree(guest.path / ".asv")  # A new runner has the results alone.
    output = guest.run("asv-paired", "history", case[1], BENCH_BUDGET="2")
    assert re.search(f"Linking {last[:8]} to {first[:8]}.*Narrowing.*{culprit[:8]}", output, re.S)
    guest.run("asv", "publish")
    hashes = json.loads((guest.path / "public/index.json").read_text())["revision_to_hash"]
    (row,) = json.loads((guest.path / "public/regressions.json").read_text())["regressions"]
    start, end, before, after = max(row[-1], key=lambda jump: jump[3] / jump[2])
    assert (start, hashes[str(end)], after > 1.5 * before) == (None, culprit, True)
