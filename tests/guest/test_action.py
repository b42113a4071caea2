"""The workflows of the tracker's manual, on the guest project and a local remote."""

import json
import os
import shutil

import pytest

from asv_paired.store.results import load

from ..gate.test_results_branch import GH
from .github import GitHub, recipes

JOBS = {name: job for workflow in recipes().values() for name, job in workflow["jobs"].items()}


@pytest.fixture(scope="module")
def github(meadow, tmp_path_factory):
    return GitHub(meadow, tmp_path_factory.mktemp("github"))


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq, as GitHub's runners have it")
def test_a_pull_request_is_gated_and_gets_the_verdict_as_a_comment(github, guest, tmp_path):
    _, base, slow, _ = guest.commits
    merge = guest.run(
        "git", "commit-tree", "-p", base, "-p", slow, "-m", "Merge", f"{slow}^{{tree}}"
    )
    guest.run("git", "push", "-q", github.remote, f"{merge.strip()}:refs/pull/7/merge")
    hostile = {"bench": "track_cost|$(touch ran) `touch ran`"}
    gate = github.run(
        JOBS["gate"], "pull_request", merge.strip(), hostile, GITHUB_BASE_REF="master"
    )
    assert (gate["failed"], gate.get("steps.gate.outputs.exit-code")) == (True, "1"), gate["log"]
    assert "Slower: 1 case" in github.summary.read_text()
    assert not (github.workspace / "ran").exists()
    assert json.loads((github.artifacts / "comparison/comparison.json").read_text())["base"][
        "commit"
    ] == (base)

    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    (comments := tmp_path / "comments.json").write_text("[]")
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "COMMENTS": str(comments)}
    assert not github.run(JOBS["comment"], "workflow_run", base, **variables)["failed"]
    assert "Slower: 1 case" in json.loads(comments.read_text())[0]["body"]


def test_a_push_is_measured_stored_and_published(github, guest):
    for name in ("measure", "store", "publish"):
        job = github.run(JOBS[name], "push", guest.commits[-1], {"bench": "track_cost"})
        assert not job["failed"], job["log"]
    stored = guest.run(
        "git", "ls-tree", "-r", "--name-only", "benchmark-results", cwd=github.remote
    )
    assert f"/{guest.commits[-1][:8]}-" in stored
    assert "Move the submodule" in (github.site / "index.html").read_text()


def test_a_push_is_gated_as_a_whole(github, guest):
    _, before, _, last = guest.commits
    job = github.run(JOBS["gate"], "push", last, {"bench": "track_cost"}, {"before": before})
    assert job.get("steps.gate.outputs.exit-code") == "1", job["log"]


def test_a_pytest_suite_is_set_up_and_gated(github, guest):
    """The environment has pytest-benchmark, pytest-codspeed and the project's other plugins."""
    guest.run("git", "checkout", "-q", "--detach")
    (guest.path / "asv.conf.json").unlink()
    assert "asv continuous HEAD WORKTREE" in guest.run("asv-paired", "init")
    base = guest.commit("Set the tracker up")
    guest.replace("src/meadow/__init__.py", "COST = 2", "COST = 8")
    slow = guest.commit("Quadruple the cost")
    guest.run("git", "push", "-q", github.remote, f"{slow}:refs/heads/tested")
    job = github.run(JOBS["gate"], "push", slow, {"bench": "^test_"}, {"before": base})
    assert job.get("steps.gate.outputs.exit-code") == "1", job["log"]
    report = json.loads((github.artifacts / "comparison/comparison.json").read_text())
    cases = {x["label"]: x for x in report["cases"]}
    assert 0.5 < cases.pop("test_words")["ratio"] < 2
    assert [x["verdict"] for x in cases.values()] == ["slower"] * 4
    assert cases["test_count(many)"]["throughput_unit"] == "items/s"
    assert not guest.run("git", "status", "--porcelain", cwd=github.workspace)

    guest.run("asv", "run", "-b", "^test_", cwd=github.workspace, BENCH_BUDGET="1")
    (result,) = (x for x in load(github.workspace / ".asv/results").results if x.mode == "full")
    assert [y > 0 for x in result.rows.values() for y in x.outcomes] == [True] * 5


HANGS = """
import os, time, meadow.soil
def track_until_cancelled():
    if meadow.soil.DEPTH == 4:
        open(os.environ["HANGING"], "w").close()
        time.sleep(600)
    return 1
"""


def test_a_cancelled_job_uploads_what_it_has(github, guest, tmp_path):
    """The newest commit is measured first, and the next one hangs."""
    guest.run("git", "checkout", "-q", "--detach")
    (guest.path / "benchmarks/hangs.py").write_text(HANGS)
    last = guest.commit("Hang on older commits")
    guest.run("git", "push", "-q", github.remote, f"{last}:refs/heads/hangs")
    inputs, mark = {"bench": "until_cancelled", "minutes": "5"}, tmp_path / "hanging"
    job = github.run(JOBS["measure"], "push", last, inputs, cancel_at=mark, HANGING=str(mark))
    assert job["cancelled"], job["log"]
    assert list(github.artifacts.glob(f"results-*/*/*/{last[:8]}-*.json")), job["log"]


@pytest.mark.parametrize(
    ("event", "inputs", "words"),
    [
        ("pull_request_target", {}, "would give a fork's code your secrets"),
        ("pull_request", {"command": "comment"}, "a workflow of its own"),
        ("pull_request", {"command": "store"}, "not for a pull request"),
        ("push", {"command": "gaet"}, "must be gate,"),
        ("push", {"command": "measure", "minutes": "330"}, "from 1 to 300"),
    ],
)
def test_what_is_unsafe_or_mistyped_stops_before_anything_runs(github, guest, event, inputs, words):
    job = github.run(JOBS["gate"], event, guest.commits[-1], inputs)
    assert job["failed"]
    assert words in job["log"]
    assert not (github.workspace / ".asv").exists()
