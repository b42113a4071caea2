"""No curve can stop `asv publish`. One site holds many, since each publishing takes seconds."""

import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from .project import Project, times

COMMITS, CASES = 16, 12
VALUES = st.one_of(
    st.sampled_from(
        [0.0, -1.0, 1.0, 0.1, 0.108, 0.104, 0.096, 77.0, 1e-300, 1e300, -1e300, 5e-324]
    ),
    st.floats(0.9, 1.2),
    st.floats(allow_nan=False),
    st.sampled_from([None, "skipped", "failed: OSError"]),
)
PLATEAUS = st.lists(st.tuples(VALUES, st.integers(1, 5)), min_size=1, max_size=COMMITS)
CURVES = PLATEAUS.map(lambda x: ([y for y, width in x for _ in range(width)] * COMMITS)[:COMMITS])
UNITS = {"a.time_x": "seconds", "b.track_x": "bytes", "c.Grid.track_time": "seconds"}
WORK = {"amount": 1e6, "unit": "items", "flop": 1, "read": 1, "written": 1}


def publish(folder, curves, linked=()):
    """`curves` has each benchmark's. The `linked` commits are linked to the one before."""
    listed = {
        name: {"name": name, "unit": UNITS[name], "type": "track", "code": "", "version": "1"}
        | {
            "params": [list(map(str, range(len(own))))],
            "param_names": ["n"],
            "work": [WORK] * len(own),
        }
        for name, own in curves.items()
    }
    project, earlier = Project(folder, listed), None
    for number in range(COMMITS):
        commit, values = (
            project.commit(f"Step {number}"),
            {x: [z[number] for z in y] for x, y in curves.items()},
        )
        project.store(commit, values)
        positive = {
            x: [z if isinstance(z, float) and 1e-99 < z < 1e99 else None for z in y]
            for x, y in values.items()
        }
        if number in linked:
            project.link(earlier[0], commit, earlier[1], positive)
        earlier = commit, positive
    project.publish()
    for path in (project.html / "data").rglob("*.json"):  # A browser reads no NaN and no Infinity.
        json.loads(
            path.read_text(), parse_constant=lambda x, path=path: pytest.fail(f"{x} in {path}")
        )
    return project


def test_a_rise_and_a_fall_are_published(tmp_path):
    curve = [x for x in (0.100, 0.108, 0.104, 0.096) for _ in range(4)]
    for name, linked in (("stored", ()), ("linked", range(1, COMMITS))):
        project = publish(tmp_path / name, {"a.time_x": [curve]}, linked)
        assert "No regression is open" in (project.html / "index.html").read_text()


def test_an_integer_beyond_any_float_is_a_failure(project):
    path = project.store(project.commit("Begin"), times(relu=[0.125] * 4))
    path.write_text(path.read_text().replace("0.125", str(10**400), 1))
    project.publish()
    assert "returned no float" in (project.html / "index.html").read_text()


@settings(max_examples=6, phases=[Phase.generate])
@given(
    st.fixed_dictionaries({x: st.lists(CURVES, min_size=CASES, max_size=CASES) for x in UNITS}),
    st.sets(st.integers(1, COMMITS - 1)),
)
def test_any_curve_is_published(tmp_path_factory, curves, linked):
    assert (publish(tmp_path_factory.mktemp("curves"), curves, linked).html / "index.html").exists()
