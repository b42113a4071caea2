"""asv's own graphs, where an environment lacks a package or a run lacks some cases."""

import json

import pytest

from asv_paired.site.grid import chained_mean

from .project import Project, benchmark

NAME = "m.time_x"


def make_project(folder):
    project = Project(folder, {NAME: benchmark(NAME, {"n": [1, 2]}, lambda point: None)})
    project.configure(plugins=[".asv_paired"], asv_paired={})
    return project


def store_with_and_without_numba(project):
    """As `"numba": ["", null]` gives. Only the one with numba becomes slower, 10 times."""
    for number in range(12):
        commit = project.commit(f"Commit {number}")
        for name, seconds in {"numba": 0.01 if number < 6 else 0.1, "plain": 1.0}.items():
            path = project.store(commit, {NAME: [seconds, seconds]}, date=number)
            stored = json.loads(path.read_text()) | {"env_name": name}
            stored["params"] |= {"numba": ""} if name == "numba" else {}
            path.unlink()
            path.with_stem(f"{commit[:8]}-{name}").write_text(json.dumps(stored))


def store_a_partial_last_run(project):
    for number in range(6):
        outcomes = [1.0 if number < 5 else None, 4.0]
        project.store(project.commit(f"Commit {number}"), {NAME: outcomes}, date=number)


def graphs_and_alarms(project):
    paths = project.html.glob(f"graphs/**/machine-one/**/{NAME}.json")
    rows = json.loads((project.html / "regressions.json").read_text())["regressions"]
    alarms = sorted((*row[:4], round(row[4] / row[5])) for row in rows)
    return {x: json.loads(x.read_text()) for x in paths}, alarms


def test_an_optional_package_gives_asvs_two_graphs_and_its_alarms(tmp_path):
    store_with_and_without_numba(project := make_project(tmp_path))
    project.publish()
    ours = graphs_and_alarms(project)
    project.configure(plugins=[])
    project.python("-m", "asv", "publish")
    assert ours == graphs_and_alarms(project)
    assert list(map(len, ours)) == [2, 2]


def test_a_last_run_of_some_cases_leaves_the_grid_flat(tmp_path):
    store_a_partial_last_run(project := make_project(tmp_path))
    project.publish()
    line = json.loads((project.html / f"graphs/summary/{NAME}.json").read_text())
    assert [value for _, value in line] == pytest.approx([2] * 6)


@pytest.mark.parametrize(
    ("curves", "line"),
    [
        ([[1, 4, 4], [4, 4, 16]], [2, 4, 8]),
        ([[None, 1, 1], [4, 4, 4]], [4, 4, 4]),  # a new case
        ([[1, None, 1, None], [None, 4, None, 4]], [1, 1, 1, 1]),  # machines that take turns
        ([[1, None, None], [4, 4, 8]], [2, 2, 4]),  # A retired machine does not damp a step.
        ([[1, None, None, None], [None, None, 4, 8]], [1, None, 1, 2]),
        ([[2, 0, 3, -3]], [2, 0, 3, -3]),
    ],
)
def test_the_grid_moves_only_when_a_case_does(curves, line):
    assert chained_mean(*curves) == pytest.approx(line)
