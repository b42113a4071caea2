import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = [x for x in sorted((ROOT / "examples").glob("*.py")) if "def main" in x.read_text()]
# `make test-torch` runs those that need PyTorch.
EXAMPLES = [x for x in EXAMPLES if "import torch" not in x.read_text()]


def run(*arguments):
    environment = {**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'examples'}"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_checks_its_result_and_prints_both_times(example):
    if "import kernelops.flox" in example.read_text():
        pytest.importorskip("flox")
    assert re.search(r"kernelops [\d.]+ s, \w+ [\d.]+ s", run(example, "--small").stdout)
    broken = "import kernelops as ko, runpy; right = ko.matmul; "
    broken += "ko.matmul = lambda *x, **y: right(*x, **y) * 1.01; "
    broken += "mean = ko.Segments.mean; ko.Segments.mean = lambda *x, **y: mean(*x, **y) * 1.01; "
    broken += "raw = ko.Segments.moments; ko.Segments.moments = lambda *x, **y: raw(*x, **y) + 1; "
    broken += f"runpy.run_path({str(example)!r}, run_name='__main__')"
    assert "The results differ" in run("-c", broken, "--small").stderr


def test_the_package_prints_its_configuration():
    assert "\nisa: " in run("-m", "kernelops").stdout
