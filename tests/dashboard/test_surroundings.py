"""A step in the stored times that the links do not explain, on each page."""

import json

import pytest

from asv_paired.store import notes

from .browsing import settled, traces, words
from .project import RELU, Project
from .test_changes import regressions

MARKUP = "<img src=x onerror='window.hacked=1'>"


def outcomes(factor):
    return {RELU: [factor * 0.0012, 0.002, 0.002, 0.002]}


def make(path, packages):
    """The time doubles at the fourth commit. None stands for a note that has no packages."""
    project = Project(path)
    project.hashes = [project.commit(f"Commit {x}") for x in range(6)]
    for number, commit in enumerate(project.hashes):
        file = notes.path_of(project.store(commit, outcomes(1 + number // 3)))
        if given := packages[number // 3]:
            file.write_text(json.dumps(json.loads(file.read_text()) | {"packages": given}))
        if number:
            project.link(project.hashes[0], commit, outcomes(1), outcomes(1))
    return project


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    packages = {"toydep": "1.0"}, {"toydep": "2.0", MARKUP: "1"}
    project = make(tmp_path_factory.mktemp("upgraded"), packages)
    project.publish()
    return project


def test_asvs_pages_and_the_summary_raise_the_alarm(upgraded):
    assert regressions(upgraded) == [(f"{RELU}('a', 'cpu')", 3)]
    summary = upgraded.run("asv_paired", "summary", "-m", "one")
    assert "Relu(a, cpu) is 2.00 times slower, with no change in the code" in summary
    assert "toydep 1.0 to 2.0" in summary


def test_our_pages_draw_it_and_name_the_package(visit, upgraded):
    page = visit(upgraded, "")
    assert "1 open regression of up to 2.00×" in words(page, "#headline")
    card = words(page, ".change")
    assert "2.00× slower, with no change in the code" in card
    assert f"{MARKUP} 1 added and toydep 1.0 to 2.0" in card
    assert "asv continuous" not in card
    page = visit(upgraded, f"history.html?family=relu&by.shape=a&base=none&at={upgraded.hashes[3]}")
    assert traces(page)[0]["y"] == pytest.approx([0.0012] * 3 + [0.0024] * 3)
    assert "toydep 1.0 to 2.0" in words(page, "#changes")
    assert "with no change in the code" in words(page, "#reading")
    page = settled(visit(upgraded, f"compare.html?to={upgraded.hashes[3]}"))
    assert "1 case worse" in words(page, "#verdict")
    assert "toydep: from 1.0 to 2.0" in words(page, "#environments")


def test_it_can_be_accepted(tmp_path):
    project = make(tmp_path, ({"toydep": "1.0"}, {"toydep": "2.0"}))
    entry = f"pattern = 'Relu'\nratio = 2\nreason = 'A fix.'\ncommit = '{project.hashes[3]}'"
    (tmp_path / "accepted-slowdowns.toml").write_text(f"[[slowdown]]\n{entry}")
    project.git("add", "accepted-slowdowns.toml")
    project.commit("Accept it")
    project.publish()
    assert regressions(project) == []
    assert 'class="change accepted"' in (project.html / "index.html").read_text()


def test_an_older_note_names_no_package_and_the_all_clear_has_a_doubt(visit, tmp_path):
    project = make(tmp_path, (None, {"toydep": "2.0"}))
    project.publish()
    assert regressions(project) == []
    page = visit(project, "")
    assert "1 case with a slowdown that is not confirmed yet" in words(page, "#headline")
    assert "No difference in the tools was recorded" in words(page, ".change")
    page = settled(visit(project, f"compare.html?to={project.hashes[3]}"))
    assert "toydep" not in words(page)
