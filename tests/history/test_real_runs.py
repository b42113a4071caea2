"""Real runs of asv on six commits, whose time doubles at the fourth with no change in the code."""

import json

import pytest

from ..dashboard.project import share_scripts
from ..gate.project import BUILD, INSTALL, Project

SUITE = """
import toy, toydep
def track_cost():
    return 0.0012 * toy.FLAG * toydep.COST
track_cost.unit, track_cost.version = "seconds", "1"
"""
WRITE_FLAG = "python -c \"print('FLAG = %d', file=open('toy/__init__.py', 'a'))\""


def build_with(flag):
    return [WRITE_FLAG % flag, BUILD.replace("kernelops", "toy")]


def release(folder, version):
    """As an unpinned dependency that moves on."""
    (folder / "toydep-0.dist-info").mkdir(parents=True, exist_ok=True)
    (folder / "toydep-0.dist-info/METADATA").write_text(f"Name: toydep\nVersion: {version}\n")
    (folder / "toydep.py").write_text(f"COST = {version}")


def test_a_flag_and_a_dependency_are_named_drawn_and_raise_the_alarm(tmp_path):
    project = Project.create_guest(tmp_path / "project")
    share_scripts(project.path)
    (project.path / "suite/exact.py").write_text(SUITE)
    project.configure(install_command=[INSTALL], uninstall_command=[], branches=["feature"])
    project.asv("setup")
    (packages,) = project.path.glob(".asv/env/*/lib/*/site-packages")
    for factor in (1, 2):
        project.configure(build_command=build_with(factor))
        release(packages, f"{factor}.0")
        for _ in range(3):
            project.git("add", "--all")
            project.git("commit", "-q", "--allow-empty", "-m", "Leave the code alone")
        project.asv("run", "HEAD~3..HEAD")
    project.asv("publish")

    html = project.path / "html"
    overview = " ".join((html / "index.html").read_text().split())
    assert "4.00× slower, with no change in the code" in overview
    assert "toydep 1.0 to 2.0" in overview
    assert "the build&#39;s configuration" in overview
    (graph,) = html.glob("graphs/*/**/branch-feature/**/exact.track_cost.json")
    line = [value for _, value in json.loads(graph.read_text())]
    assert line == pytest.approx([0.0012] * 3 + [0.0048] * 3)
    assert (html / "regressions.xml").read_text().count("<entry>") == 1
    notes = [x for path, x in project.stored().items() if path.parent.name == "notes"]
    assert not [x for x in notes if b"/" in x]
