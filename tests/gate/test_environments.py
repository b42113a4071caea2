"""Real environments: files outside site-packages, and a matrix with a fault."""

import os
import sys
import types
from pathlib import Path

import pytest
from asv.config import Config
from asv.plugins.conda import Conda

from asv_paired.asv_compat import Environment
from asv_paired.measure.prefix import Prefix
from asv_paired.store import links

from .environments import RUNNER, create_for_asv
from .project import BUILD, INSTALL

PYTHON = "{}.{}".format(*sys.version_info)
# As an installer does with a wheel's data: it goes below the prefix, and goes again.
DATA = {
    "install_command": [INSTALL, "python {build_dir}/data.py {build_dir}/prefix {env_dir}"],
    "uninstall_command": ["python {conf_dir}/data.py"],
}
DATA_SCRIPT = """
import glob, os, shutil, sys
if sys.argv[1:]:
    shutil.copytree(*sys.argv[1:], dirs_exist_ok=True)
else:
    for folder in [f"{sys.prefix}/share/toy", *glob.glob(f"{sys.prefix}/lib/*/site-packages/toy")]:
        shutil.rmtree(folder, ignore_errors=True)
    for file in glob.glob(f"{sys.prefix}/lib/libtoy*"):
        os.remove(file)
"""
READERS = """
import sys, toy
from pathlib import Path

AT_IMPORT = float(Path(sys.prefix, "share/toy/cost").read_text())
def track_import(): return AT_IMPORT
def track_library(): return float(Path(sys.prefix, "lib/libtoy.txt").read_text())
def track_relative(): return float((Path(toy.__file__).parents[4] / "share/toy/cost").read_text())
def track_listing(): return len(list(Path(sys.prefix, "share/toy").iterdir()))
def track_code(): return toy.COST
"""


@pytest.fixture
def managed(guest):
    guest.configure(branches=["main"], **DATA)
    write(
        guest, {"data.py": DATA_SCRIPT, "prefix/share/toy/cost": "1", "prefix/lib/libtoy.txt": "1"}
    )
    create_for_asv(guest.path, RUNNER)
    return guest


def write(guest, files):
    for name, text in files.items():
        (guest.path / name).parent.mkdir(parents=True, exist_ok=True)
        (guest.path / name).write_text(text)
    guest.git("add", "--all")
    guest.git("commit", "-q", "-m", "Files")


def gate(guest, bench, *options, status):
    quickly = ("--no-stats", "-a", "rounds=1")
    return guest.asv("continuous", "HEAD^", "HEAD", "-b", bench, *quickly, *options, status=status)


def test_files_outside_site_packages_are_each_builds_own(managed):
    write(managed, {"suite/cases.py": READERS})
    files = ("share/toy/cost", "share/toy/more", "lib/libtoy.txt")
    write(managed, {f"prefix/{name}": "2" for name in files})
    gate(managed, "cases", status=1)
    ratios = {case["label"]: case["ratio"] for case in managed.report["cases"]}
    assert ratios == dict.fromkeys(ratios, pytest.approx(2)) | {"track_code": 1}
    assert len(ratios) == 5

    managed.commit("COST = 2")
    gate(managed, "cases", status=1)
    assert [x for x, y in managed.verdicts.items() if y != "unchanged"] == ["track_code"]
    (environment,) = managed.path.glob(".asv/env/*/")
    assert not [x for y in ("share/toy", "lib/libtoy*") for x in environment.glob(y)]


def test_an_existing_environment_refuses_builds_whose_data_differ(guest):
    guest.configure(build_command=BUILD.replace("kernelops", "toy toy-1.data"))
    for cost in "12":
        write(guest, {"toy-1.data/data/share/cost": cost})
    output = guest.gate("exact", commits=["HEAD"], status=2)
    assert "differ in share/cost" in output


def test_a_killed_command_leaves_no_link_in_the_environment(tmp_path):
    for folder, text in (("env", "theirs"), ("build", "ours")):
        (tmp_path / folder / "bin").mkdir(parents=True)
        (tmp_path / folder / "bin/tool").write_text(text)
    Prefix(tmp_path / "env").show(tmp_path / "build", [Path("bin/tool"), Path("share/x")])
    assert (tmp_path / "env/bin/tool").read_text() == "ours"
    Prefix(tmp_path / "env").restore()
    assert [x.name for x in (tmp_path / "env").rglob("*")] == ["bin", "tool"]
    assert (tmp_path / "env/bin/tool").read_text() == "theirs"


def test_an_unusable_python_is_named_and_the_others_run(managed, tmp_path):
    (shim := tmp_path / "python3.98").write_text("#!/bin/sh\nexit 127")
    shim.chmod(0o755)
    managed.variables["PATH"] = f"{os.environ['PATH']}{os.pathsep}{tmp_path}"
    managed.configure(pythons=["3.98", PYTHON, "3.99"])
    write(managed, {})
    managed.commit("COST = 2")
    output = gate(managed, "exact", status=1)
    assert output.endswith("Slower: 2 cases. Left out as unusable: 2 environments.\n")
    report = (managed.path / ".asv/comparison.md").read_text()
    assert ("virtualenv-py3.98 cannot be set up" in report, "python 3.99" in report) == (True, True)
    assert "virtualenv-py3.98" in managed.asv("run", "--quick", "-b", "exact")


def test_an_environment_in_which_neither_commit_builds_is_left_out(managed):
    refusal = "python -c \"import os; assert 'OLD' not in os.environ\""
    build = [refusal, BUILD.replace("kernelops", "toy")]
    managed.configure(include=[{"python": PYTHON, "env": {"OLD": "1"}}], build_command=build)
    create_for_asv(managed.path, RUNNER)
    write(managed, {})
    managed.commit("COST = 2")
    output = gate(managed, "exact", status=1)
    assert f"Neither commit builds in virtualenv-py{PYTHON}-OLD1." in output


def test_a_first_result_is_linked_once_earlier_commits_are_measured(managed):
    commits = [managed.commit(f"COST = {cost}") for cost in (1.1, 1.2, 1.3)]
    managed.asv("run", "-b", "exact")
    managed.asv("run", "HEAD~3..HEAD~1", "-b", "exact")
    (machine,) = managed.path.glob(".asv/results/*/")
    (found,) = links.load(machine, []).values()
    assert ({x for y in found for x in (y.base, y.head)}, len(found)) == (set(commits), 2)


def test_a_conda_worker_does_not_see_the_users_packages(tmp_path):
    conf = Config.from_json({"repo": ".", "project": "toy", "env_dir": str(tmp_path)})
    conda = Conda(conf, PYTHON, {}, {})
    conda.find_executable = lambda name: sys.executable
    stock = conda.run(["-c", "import os; print(os.environ['PYTHONNOUSERSITE'])"]).strip()
    assert Environment(conda, conf, types.SimpleNamespace).variables()["PYTHONNOUSERSITE"] == stock
