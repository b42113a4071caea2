"""Each side is built with its own configuration, and the report says what was compared."""

import json
import os
import shutil

import pytest

from asv_paired.calibration.commits import write_wheel
from asv_paired.measure.comparison import group_factor

from .environments import PYTEST, RUNNER, create_for_asv
from .project import ARCHIVE, BUILD, INSTALL, Project

# The flag is a line that the build adds to the package.
FLAG = "python -c \"print('COST *= %s', file=open('toy/__init__.py', 'a'))\""
ZIP = BUILD.replace("kernelops", "toy")
REMOVE = (
    "python -c \"import shutil, site; shutil.rmtree(site.getsitepackages()[0] + '/toy', True)\""
)
PYPROJECT = '[project]\nname = "toy"\ndependencies = ["%s"]\n'
QUICKLY = ("--no-stats", "-a", "rounds=1")


def flag(guest, value):
    guest.configure(build_command=[FLAG % value, ZIP])
    return commit(guest)


def commit(guest, files=None):
    for name, text in (files or {}).items():
        (guest.path / name).write_text(text)
    guest.git("add", "--all")
    guest.git("commit", "-q", "-m", "Change")
    return guest.git("rev-parse", "HEAD")


def gate(guest, *options, status):
    return guest.asv(
        "continuous", "HEAD^", "HEAD", "-b", "exact", *QUICKLY, *options, status=status
    )


def same(guest, *options, status, commits=("HEAD^", "HEAD")):
    return guest.gate("exact", *options, commits=commits, status=status)


def ratios(guest):
    return {round(case["ratio"], 6) for case in guest.report["cases"]}


def links(guest):
    return list(guest.path.glob(".asv/results/*/links/*"))


def stored_commits(guest):
    files = guest.path.glob(".asv/results/*/*-*.json")
    return {json.loads(file.read_text())["commit_hash"] for file in files}


def assert_said_first(guest, output, words):
    """In the terminal, the Markdown and the JSON, and before the legend and the tables."""
    markdown = (guest.path / ".asv/comparison.md").read_text().replace("\\", "")
    for text in (output[output.rindex(") against ") :], markdown):
        assert words in text.partition("A ratio is")[0]
    said = guest.report["not_compared"] + [x["sentence"] for x in guest.report["differences"]]
    assert words in " ".join(said)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    for cost in (1, 2):
        write_wheel(folder, "toydep", f"{cost}.0+toy", f"COST = {cost}")
    return folder


@pytest.fixture
def pinned(guest, shared):
    """Its cost is multiplied by that of toydep, which the matrix pins to 1.0."""
    usual = os.path.expanduser("~/.config")
    guest.variables["XDG_CONFIG_HOME"] = os.environ.get("XDG_CONFIG_HOME") or usual
    guest.variables["PIP_FIND_LINKS"] = f"{os.environ.get('PIP_FIND_LINKS', '')} {shared}"
    for version in ("2.0", "1.0"):
        guest.configure(matrix={"req": {"toydep": version}})
        (packages,) = create_for_asv(guest.path, [*RUNNER, "pip"])
        shutil.unpack_archive(next(shared.glob(f"toydep-{version}*")), packages, "zip")
    guest.configure(install_command=INSTALL, uninstall_command=REMOVE)
    guest.commit("import toydep; COST *= toydep.COST")
    return guest


def test_a_changed_build_command_is_measured_and_kept_out_of_the_history(guest):
    flag(guest, 1)
    head = flag(guest, 2)
    output = same(guest, status=1)
    assert ratios(guest) == {2}
    assert_said_first(
        guest, output, "The code is the same, and its surroundings differ: build_command."
    )
    assert (links(guest), stored_commits(guest)) == ([], {head})

    # Two commits that agree get today's commands, and not the wheel of the earlier comparison.
    guest.git("checkout", "-q", "HEAD^")
    guest.commit("COST = 3")
    guest.configure(build_command=[FLAG % 5, ZIP])
    output = same(guest, status=1)
    assert {x["before"]["value"] for x in guest.report["cases"]} == {5, 10}
    assert_said_first(guest, output, "The code differs, and both sides have the same build")
    assert len(links(guest)) == 1


def test_the_working_tree_has_its_own_build_command(guest):
    guest.configure(build_command=[FLAG % 2, ZIP])
    guest.edit("COST = 3")
    output = same(guest, commits=["WORKTREE"], status=1)
    assert ratios(guest) == {6}
    assert_said_first(guest, output, "The code differs, and so do its surroundings: build_command.")


def test_a_head_that_is_not_checked_out_has_its_own_commands_and_no_fallback(guest):
    flag(guest, 2)
    guest.configure(build_command="no-such-program")
    commit(guest)
    guest.git("checkout", "-q", "main")
    same(guest, commits=["main", "feature^"], status=1)
    assert stored_commits(guest) == {guest.git("rev-parse", "main")}
    assert "feature did not build" in same(guest, commits=["main", "feature"], status=2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ({"build_command": "python -c \"exit('secret')\""}, "does not build with its own"),
        ({"matrix": 3}, "does not build with its own"),
        ("{", "has no asv.conf.json that can be read"),
    ],
)
def test_a_base_without_a_working_configuration_uses_todays(guest, text, words):
    todays = (file := guest.path / "asv.conf.json").read_text()
    file.write_text(text if isinstance(text, str) else json.dumps(json.loads(todays) | text))
    base = commit(guest)
    file.write_text(todays)
    guest.commit("COST = 2")
    assert_said_first(guest, same(guest, status=1), f"{base[:8]} {words}")
    assert "secret" not in json.dumps(guest.report)


def test_a_base_from_before_the_configuration_is_compared_in_full(guest):
    todays = (file := guest.path / "asv.conf.json").read_text()
    file.unlink()
    commit(guest)
    file.write_text(todays)
    guest.commit("COST = 2")
    assert same(guest, status=1).endswith("Slower: 2 cases.\n")
    assert guest.report["not_compared"] == []


def test_what_an_existing_environment_does_not_follow_is_named(guest):
    guest.packages = PYTEST
    guest.configure(build_command=["python {conf_dir}/prepare.py", ARCHIVE])
    files = {
        "pyproject.toml": PYPROJECT % "PyTest>=%d",
        "requirements.txt": "toydep==%d.0  # pinned",
    }
    files |= {"uv.lock": "version = %d", "prepare.py": "LEVEL = %d"}
    for version in (1, 2):
        guest.configure(matrix={"toyextra": [f"{version}.0"]})
        commit(guest, {name: text % version for name, text in files.items()})
    output = same(guest, status=0)
    for words in (
        "pytest in pyproject.toml. Both sides have pytest",
        "toydep in requirements.txt. Neither side has it",
        "uv.lock. Both sides have the same packages",
        "prepare.py",
        "toyextra in asv.conf.json",
    ):
        assert_said_first(guest, output, f"Not measured: the change of {words}")
    assert "no time can differ" not in output


def test_a_dependency_in_the_built_metadata_is_named(guest):
    """That is where those of setup.py and setup.cfg appear."""
    (guest.path / "toy-1.dist-info").mkdir()
    guest.configure(build_command=f"{ZIP} toy-1.dist-info")
    for version in (1, 2):
        fields = f"Name: toy\nVersion: 1\nRequires-Dist: pytest>={version}\n"
        commit(guest, {"toy-1.dist-info/METADATA": fields})
    assert_said_first(guest, same(guest, status=0), "change of pytest in the project's metadata")


def test_a_configuration_outside_the_repository_holds_for_both(guest, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    given = json.loads((guest.path / "asv.conf.json").read_text())
    given |= {"repo": str(guest.path), "benchmark_dir": str(guest.path / "suite")}
    (outside / "asv.conf.json").write_text(json.dumps(given))
    flag(guest, 2)
    output = same(beside := Project(outside, "toy"), status=0)
    assert_said_first(beside, output, "Both sides use today's, which lies outside the repository")


def test_a_changed_pin_pairs_two_environments(pinned):
    pinned.configure(matrix={"req": {"toydep": "2.0"}})
    head = commit(pinned)
    output = gate(pinned, status=1)
    assert ratios(pinned) == {2}
    assert_said_first(
        pinned,
        output,
        "The code is the same, and its surroundings differ: toydep 1.0+toy to 2.0+toy",
    )
    assert (pinned.report["not_compared"], links(pinned), stored_commits(pinned)) == (
        [],
        [],
        {head},
    )

    # Today's matrix lacks the base's environment, so the gate has to make it if it is not there.
    (installed,) = pinned.path.glob(".asv/env/*/lib/*/site-packages/toydep-1.0*")
    shutil.rmtree(installed.parents[3])
    assert_said_first(pinned, gate(pinned, status=1), "toydep 1.0+toy to 2.0+toy")
    assert ratios(pinned) == {2}


def test_an_added_environment_is_not_held_against_another(pinned):
    pinned.configure(matrix={"req": {"toydep": ["1.0", "2.0"]}})
    pinned.commit("# Harmless.")
    gate(pinned, status=0)
    assert (ratios(pinned), len(pinned.report["environments"])) == ({1}, 2)


def test_variables_of_the_matrix_are_each_sides_own_and_pair_in_order(pinned):
    pinned.edit("import os; COST *= int(os.environ['LEVEL']) * len(os.environ['BENCH_MODE'])")
    for levels in (["1", "2"], ["3", "4"]):
        pinned.configure(matrix={"req": {"toydep": "1.0"}, "env_nobuild": {"LEVEL": levels}})
        commit(pinned)
    assert_said_first(pinned, gate(pinned, status=1), "surroundings differ: the variable LEVEL.")
    assert ratios(pinned) == {3, 2}


def test_a_base_whose_environment_cannot_import_the_suite_uses_todays(pinned):
    pinned.configure(matrix={"req": {"toydep": "2.0"}})
    commit(pinned, {"suite/cases.py": "import toydep; assert toydep.COST == 2"})
    output = gate(pinned, status=0)
    assert_said_first(pinned, output, "cannot import today's suite in its own environment")
    assert_said_first(pinned, output, "Both sides have toydep 2.0+toy")


def test_such_a_base_keeps_its_own_commands(pinned):
    pinned.configure(matrix={"req": {"toydep": "2.0"}}, build_command=[FLAG % 2, ZIP])
    commit(pinned, {"suite/cases.py": "import toydep; assert toydep.COST == 2"})
    assert_said_first(pinned, gate(pinned, status=1), "build_command")
    assert ratios(pinned) == {2}


def test_a_pin_that_install_command_follows_is_named_and_stores_no_link(pinned, shared):
    for cost in (1, 2):
        write_wheel(shared, "toyextra", f"{cost}.0+toy", f"COST = {cost}")
    pip = "python -m pip install --no-index -r requirements.txt"
    pinned.configure(install_command=[INSTALL, pip])
    pinned.configure(uninstall_command=[REMOVE, "python -m pip uninstall -y toyextra"])
    pinned.edit("import toyextra; COST *= toyextra.COST")
    for version in (1, 2):
        commit(pinned, {"requirements.txt": f"toyextra=={version}.0"})
    assert_said_first(pinned, gate(pinned, status=1), "differ: toyextra 1.0+toy to 2.0+toy.")
    assert (pinned.report["not_compared"], links(pinned)) == ([], [])


def test_a_pin_that_the_install_overrides_is_named_and_stores_no_link(pinned):
    """As pip's --force-reinstall does, which is asv's default. Here the build brings a copy."""
    (pinned.path / "toydep-9.dist-info").mkdir()
    pinned.configure(build_command=f"{ZIP} toydep-9.dist-info")
    pinned.configure(uninstall_command=[REMOVE, REMOVE.replace("/toy", "/toydep-9.dist-info")])
    commit(pinned, {"toydep-9.dist-info/METADATA": "Name: toydep\nVersion: 9\n"})
    pinned.configure(matrix={"req": {"toydep": "2.0"}})
    pinned.commit("COST = 1")
    assert_said_first(pinned, gate(pinned, status=0), "Both sides have toydep 9")
    assert links(pinned) == []


def test_an_experiment_stores_no_link(pinned):
    pinned.commit("COST = 2")
    experiment = ("-a", "number=1", "-a", "warmup_time=0")
    gate(pinned, *experiment, status=1)
    assert "stores no link" in pinned.asv("run", "HEAD~2..HEAD", "-b", "exact", *experiment)
    assert (len(stored_commits(pinned)), links(pinned)) == (2, [])


def test_a_larger_factor_is_never_stricter_for_groups():
    factors = (1.03, 1.05, 1.09, 1.1, 1.11, 1.5)
    assert list(map(group_factor, factors)) == [1.03, 1.05, 1.05, 1.05, 1.06, 1.45]
