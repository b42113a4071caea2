"""`asv-paired init`, on the ways in which projects lay out their tests."""

import json
import sys

import pytest

from .test_first_steps import ours

TEST = "def test_parse(\n    text,\n    benchmark,\n): pass"
GROUPS = """
[project]
name = "my-lib"
optional-dependencies = {fast = ["numpy>=2"], docs = ["furo"]}
[dependency-groups]
base = ["hypothesis; python_version >= '3.9'", "tox"]
tests = [{include-group = "base"}, "my_lib[fast]", "pytest-benchmark>=5,<6"]
dev = ["ipython"]
"""
POETRY = """
[tool.poetry]
name = "poem"
group.dev.dependencies = {pytest = "^8", ruff = "*"}
"""


def init(guest, files):
    (guest.path / "asv.conf.json").unlink()
    for name, text in files.items():
        (guest.path / name).parent.mkdir(parents=True, exist_ok=True)
        (guest.path / name).write_text(text)
    guest.commit("")
    status, output = ours(guest, "init")
    assert status == 0, output
    assert ours(guest, "check")[0] == 0
    return json.loads((guest.path / "asv.conf.json").read_text()), output


@pytest.mark.parametrize(
    ("files", "name", "requirements"),
    [
        (
            {"pyproject.toml": GROUPS},
            "my-lib",
            ["hypothesis; python_version >= '3.9'", "numpy>=2", "pytest-benchmark<6,>=5"],
        ),
        ({"pyproject.toml": POETRY}, "poem", ["pytest"]),
        (
            {"setup.py": "setup(name='old')", "test-requirements.txt": "\ufeffmock  # why\r\n-e ."},
            "old",
            ["mock"],
        ),
    ],
)
def test_it_finds_the_name_and_the_requirements(guest, files, name, requirements):
    given, output = init(guest, files | {"bench/test_parse.py": TEST})
    assert (given["project"], given["branches"]) == (name, ["main"])
    assert given["asv_paired"] == {"pytest": ["bench"], "requirements": requirements}
    assert output.rstrip().endswith("asv continuous main HEAD")


def test_it_finds_both_kinds_of_suite(guest):
    files = {"pyproject.toml": "", "tests/test_a.py": "def test_a(): pass", "tests/test_b.py": TEST}
    files["perf/bench_c.py"] = "pytestmark = pytest.mark.benchmark\ndef test_c(): pass"
    files |= {"asv_bench/__init__.py": "", "asv_bench/parse.py": "def time_parse(): pass"}
    files["tests/conftest.py"] = "def timed(benchmark): pass"
    given, _ = init(guest, files | {"tests/test_d.py": "def test_d(timed): pass"})
    assert given["asv_paired"]["pytest"] == [
        "perf/bench_c.py",
        "tests/test_b.py",
        "tests/test_d.py",
    ]
    assert given["benchmark_dir"] == "asv_bench"


def test_it_says_what_is_missing_and_replaces_nothing(guest):
    before = (guest.path / "asv.conf.json").read_text()
    assert ours(guest, "init")[0] == 1
    assert (guest.path / "asv.conf.json").read_text() == before
    older = f"<3.{sys.version_info.minor}"
    given, output = init(guest, {"pyproject.toml": f'[project]\nrequires-python = "{older}"'})
    assert "No benchmark was found" in output
    assert given["pythons"] != ["{}.{}".format(*sys.version_info)]
