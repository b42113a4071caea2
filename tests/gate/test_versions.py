"""Versions of asv and of asv_runner that have not been tested."""

import os
import subprocess
import sys

import pytest


def pretend(folder, package, version):
    """On a path, the metadata in this folder hides that of the installed package."""
    (own := folder / "pretended" / f"{package}-{version}.dist-info").mkdir(parents=True)
    (own / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
    return os.pathsep.join(filter(None, [str(own.parent), os.environ.get("PYTHONPATH")]))


@pytest.mark.parametrize(
    ("package", "version"), [("asv", "0.6.7"), ("asv", "0.6.6.post1"), ("asv_runner", "0.3.3")]
)
def test_no_gate_passes_and_nothing_is_pushed(guest, tmp_path, package, version):
    path = pretend(tmp_path, package, version)
    output = guest.gate("exact", status=2, PYTHONPATH=path)
    assert f"not been tested with {package} {version}" in output
    assert "pip install asv==0.6.6 asv_runner==0.3.2" in output
    assert "stops here" in guest.asv("gh-pages", status=2, PYTHONPATH=path)


@pytest.mark.parametrize("fixture", ["guest", "project"])
def test_asvs_other_commands_still_work(request, tmp_path, fixture):
    project = request.getfixturevalue(fixture)
    project.configure(branches=["main"], html_dir="html")
    project.variables["PYTHONPATH"] = pretend(tmp_path, "asv", "0.6.7")
    project.asv("machine", "--yes")
    project.run("-b", "exact", commit="main")
    assert "steps aside" in project.asv("publish")
    assert "airspeed velocity" in (project.path / "html/index.html").read_text()
    assert project.call("asv_paired", "check")[0] == 2


def test_an_environment_with_another_runner_measures_nothing(guest, tmp_path):
    guest.commit("COST = 1")
    path = pretend(tmp_path, "asv_runner", "0.3.3")
    assert "this environment has 0.3.3" in guest.gate("exact", status=2, ASV_PYTHONPATH=path)
    # Here asv hands an existing environment its own PYTHONPATH, so a script must set another.
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{path}" exec "{sys.executable}" "$@"')
    python.chmod(0o755)
    output = " ".join(guest.asv("run", "-E", f"existing:{python}", status=1).split())
    assert "this environment has 0.3.3" in output


def test_a_new_environment_gets_the_tested_runner_and_keeps_its_name(guest):
    program = (
        "import asv_paired, asv.config, asv.environment as e; asv_paired.setup(); "
        "(env,) = e.get_environments(asv.config.Config.load(), []); "
        "print(env.name, env._base_requirements['pip+asv_runner'])"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=guest.path, text=True)
    assert output.split() == ["virtualenv-py{}.{}".format(*sys.version_info), "==0.3.2"]
