"""The Action's scripts, with a local remote and a stand-in for `gh`."""

import json
import os
import shutil
import subprocess
import time

import pytest

from .project import ROOT, Project

SCRIPTS = ROOT / "tracker/github"


def test_runners_add_to_the_branch_and_undo_nothing_of_each_other(project, tmp_path):
    def clone(name):
        project.git("clone", "-q", str(project.path), str(tmp_path / name))
        return Project(tmp_path / name)

    def results(runner, *arguments):
        variables = os.environ | {"RESULTS_DIR": ".asv/results"}
        subprocess.run(
            [SCRIPTS / "results", *arguments], cwd=runner.path, env=variables, check=True
        )

    def workflow(name, *changes):
        for number, files in enumerate(changes):
            results(runner := clone(f"{name}-{number}"), "restore")
            time.sleep(0.05)  # A file's date is coarse.
            (runner.path / ".asv/results/machine").mkdir(exist_ok=True)
            for file, text in files.items():
                (runner.path / ".asv/results/machine" / file).write_text(text)
            results(runner, "collect", tmp_path / f"{name}-new")
        results(stores[name], "push", tmp_path / f"{name}-new")

    # The second is cloned before the first pushes, as when two runs overlap.
    stores = {name: clone(f"{name}-store") for name in ("first", "second")}
    workflow("first", {"a.json": "old", "b.json": "kept"})
    workflow("second", {"a.json": "new"}, {"c.json": "added"})
    stored = [project.git("show", f"benchmark-results:machine/{x}.json") for x in "abc"]
    assert stored == ["new", "kept", "added"]
    assert len(project.git("rev-list", "benchmark-results").split()) == 2


def test_one_whole_listing_is_kept_and_a_late_run_leaves_a_newer_one(guest, tmp_path):
    def push(commit, *listings):
        guest.git("clone", "-q", str(guest.path), clone := tmp_path / listings[0])
        Project(clone).git("checkout", "-q", "--detach", commit)
        folders = [tmp_path / "new" / text for text in listings]
        for folder in folders:
            folder.mkdir(parents=True)
            (folder / "benchmarks.json").write_text(folder.name)
            (folder / f"{folder.name}.json").touch()
        subprocess.run([SCRIPTS / "results", "push", *folders], cwd=clone, check=True)
        return guest.git("show", "benchmark-results:benchmarks.json")

    old, new, newest = (guest.commit(f"# {number}") for number in range(3))
    assert push(new, "the-longer", "short") == "short"
    assert push(old, "late") == "short"
    assert push(newest, "next") == "next"
    assert len(guest.git("ls-tree", "--name-only", "benchmark-results").split()) == 5


# Like the real one, it prints each page as an array of its own.
GH = """#!/usr/bin/env python3
import json, os, sys
file = os.environ["COMMENTS"]
comments = json.load(open(file))
address = next(x for x in sys.argv if x.startswith("repos/"))
if "POST" in sys.argv:
    assert address == "repos/a/b/issues/7/comments"
    comments.append({"id": 9, "user": {"login": "github-actions[bot]"}} | json.load(sys.stdin))
elif "PATCH" in sys.argv:
    next(x for x in comments if address.endswith(f"/{x['id']}")).update(json.load(sys.stdin))
else:
    pulls = [{"number": x, "head": {"sha": y}} for x, y in [(6, "other"), (7, "head")]]
    print(*(json.dumps([x]) for x in (pulls if "/pulls" in address else comments)))
json.dump(comments, open(file, "w"))
"""


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq, as GitHub's runners have it")
def test_the_verdict_is_one_comment_that_is_updated_in_place(tmp_path):
    def post(head="head"):
        variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "COMMENTS": str(stored)}
        variables |= {"GITHUB_REPOSITORY": "a/b", "HEAD_SHA": head, "RUN_URL": "run"}
        subprocess.run([SCRIPTS / "comment", report], env=os.environ | variables, check=True)
        theirs, ours = json.loads(stored.read_text())
        assert theirs == quoted
        return ours["body"]

    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    stored, report = tmp_path / "comments.json", tmp_path / "comparison.md"
    quoted = {"id": 1, "user": {"login": "somebody"}, "body": "<!-- asv-paired --> quoted"}
    stored.write_text(json.dumps([quoted]))
    report.write_text('## Slower: "1" case, $(x) @team')
    assert post().endswith('## Slower: "1" case, $(x) @\u200bteam')
    report.write_text("é" * 100_000)
    assert "Slower" in post(head="outdated")
    assert 60_000 < len(post()) < 65_536
    report.unlink()
    assert "left no report" in post()
