"""Damaged and outdated results, the export, and the choice of commits for a history."""

import csv
import json

import pytest

from asv_paired.commands.history import next_commit
from asv_paired.store import notes, results
from asv_paired.store.coverage import finished_commits

from .conftest import FAILURE, HOSTILE, MACHINE
from .project import BENCHMARKS, PRODUCT, RELU, Project, benchmark, times


def test_each_fault_has_its_message_and_the_rest_is_published(project):
    good, cut, odd = (project.commit(x) for x in ("Good", "Cut", "Odd"))
    kept = project.store(good, times())
    notes.path_of(kept).write_text(notes.path_of(kept).read_text() + '{"format": 1, "be')
    damaged = project.store(cut, times())
    damaged.write_text(damaged.read_text()[:300])
    project.store(odd, times()).write_text("[]")
    project.store("f" * 40, times())
    (kept.parent / "machine.json").write_text("{")
    grown = BENCHMARKS[RELU] | {"params": [["'d'", "'e'", "'a'", "'f'"], ["'cpu'"]]}
    listed = BENCHMARKS | {RELU: grown, "version": 2}
    (project.results / "benchmarks.json").write_text(json.dumps(listed))
    output, page = project.publish(), (project.html / "index.html").read_text()
    for words in (
        f"{cut[:8]}-env.json is cut off or damaged",
        f"{odd[:8]}-env.json is cut off or damaged",
        "tools are not recorded",
        "no longer has ffffffff",
        f"version of {RELU} has changed",
    ):
        assert words in output
        assert words in page
    (tracks,) = project.html.glob(f"data/*/{RELU}.json")
    assert [x["outcomes"][0] for x in json.loads(tracks.read_text())] == [0.004, None, 0.002, None]
    assert (project.html / f"graphs/summary/{PRODUCT}.json").exists()


def test_with_asv_alone_the_stock_pages_are_written(project):
    project.store(project.commit("Begin"), times())
    program = "import sys, asv.main; sys.modules['plotly'] = None; asv.main.main()"
    assert "pip install jinja2 plotly" in project.python("-c", program, "publish")
    assert "airspeed velocity" in (project.html / "index.html").read_text()
    assert (project.html / "graphs/summary/matmul.Dense.track_throughput.json").exists()


def test_publishing_over_the_results_is_refused(project):
    project.store(project.commit("Begin"), times())
    assert "holds the results" in project.run("asv", "publish", "-o", ".asv", status=1)
    assert project.snapshot()


def test_the_export_has_every_case_and_no_formula(history, tmp_path):
    for name in ("all.csv", "all.json"):
        history.run("asv_paired", "export", tmp_path / name)
    rows = json.loads((tmp_path / "all.json").read_text())
    assert len(rows) == 6 * 24
    last = {x["shape"]: x for x in rows if x["subject"] == HOSTILE and x["benchmark"] == RELU}
    assert [x["outcome"] for x in last.values()] == ["failed", "skipped", "unmeasured", "measured"]
    assert f"failed: {last['a']['message']}" == FAILURE
    assert (last["d"]["value"], last["d"]["throughput"]) == (0.0001, pytest.approx(10))
    table = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    assert list(table[0])[3:9] == ["machine", "isa", "blas", "cores", "mode", "benchmark"]
    assert (table[0]["isa"], table[0]["cores"]) == ("avx2", "2")
    assert [x["value"] for x in table] == [str(x["value"] or "") for x in rows]
    assert {x["machine"] for x in table} == {"one", f"'{MACHINE}"}
    assert f"'{HOSTILE}" in {x["subject"] for x in table}


def test_a_negative_parameter_is_a_number_in_the_csv(tmp_path):
    listed = benchmark("m.time_x", {"axis": [-1, -2.5e-9, "-1+A1"]}, lambda point: None)
    project = Project(tmp_path, {"m.time_x": listed})
    project.store(project.commit("Begin"), {"m.time_x": [1.0] * 3})
    project.configure(plugins=[".asv_paired"])
    project.run("asv_paired", "export", "all.csv")
    table = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    assert [x["axis"] for x in table] == [x["case"] for x in table] == ["-1", "-2.5e-09", "'-1+A1"]
    assert "isa" not in table[0]


def test_a_history_is_spread_over_the_branch():
    branch, done = list("abcdefghi"), []
    while commit := next_commit(branch, done):
        done.append(commit)
    assert "".join(done) == "iaegchfdb"
    assert next_commit(["a"], ["a"]) is None


def test_a_history_resumes_at_commits_with_unmeasured_cases(history):
    stored = results.load(history.results)
    assert finished_commits(stored, "one", "") == {*history.hashes[:3], history.aside}
    assert history.hashes[3] in finished_commits(stored, "one", r"Relu.*'[ab]'")
    assert finished_commits(stored, "another", "") == set()
