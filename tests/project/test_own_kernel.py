"""Follows the pages on adding a kernel and a benchmark, in a copy of the project."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kernelops

ROOT = Path(__file__).parents[2]
PARTS = [
    "kernelops",
    "benchmarks",
    "tracker",
    "docs",
    "setup.py",
    "setup.cfg",
    "README.md",
    "asv.conf.json",
]


def test_the_page_leads_to_a_line_on_the_dashboard(tmp_path):
    for part in PARTS:
        (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, tmp_path / part)
    page = "".join((ROOT / f"docs/{x}.md").read_text() for x in ("own-kernel", "add-benchmark"))
    for path, text in re.findall(r"(?s)`([\w/.]+)`:\n\n```\w+\n(.*?)```", page):
        with (tmp_path / path).open("a") as file:
            file.write(text)
    variables = {"KERNELOPS_OBJECTS": str(ROOT / "build/objects"), "HOME": str(tmp_path)}
    variables |= {"ASV_PYTHONPATH": str(tmp_path), "PATH": os.defpath}
    # The kernels of this ISA are compiled already.
    variables["KERNELOPS_BUILD_ISA"] = kernelops.get_config()["isa"].replace("numpy", "host")

    def run(*command):
        process = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    run(sys.executable, "setup.py", "-q", "build_ext", "--inplace")
    assert run(sys.executable, "-c", "from kernelops import *; print(cube([3]))") == "[27]\n"
    native = "import numpy, kernelops._kernels as k; print(k.cube(numpy.array([2.0]), None))"
    assert run(sys.executable, "-c", native) == "[8.]\n"
    run("git", "init", "-q", "-b", "main")
    run(
        "git",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@invalid",
        "commit",
        "--allow-empty",
        "-m",
        "x",
    )
    asv = (sys.executable, "-m", "asv")
    assert "2 ok" in run(
        *asv, "run", "--python=same", "--set-commit-hash=HEAD", "-qb", "group_means"
    )
    run(*asv, "publish")
    assert "group_means" in (tmp_path / ".asv/html/index.html").read_text()
    plot = tmp_path / ".asv/html/graphs/summary/group_means.GroupMeans.track_throughput.json"
    assert json.loads(plot.read_text())[0][1] > 0
