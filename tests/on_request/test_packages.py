"""`make test-packages`: each way to install HEAD, outside the checkout, runs the examples.

It takes python3.11 to python3.13, g++-11 and clang++ from PATH, and needs a package index.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ..project.test_examples import EXAMPLES, ROOT

# NumPy 1.26 does not support Python 3.13.
NUMPYS = {"3.11": ["numpy", "numpy==1.26.*"], "3.12": ["numpy", "numpy==1.26.*"], "3.13": ["numpy"]}


def run(*command, cwd, **variables):
    variables |= {"KERNELOPS_OBJECTS": str(ROOT / "build/objects"), "KERNELOPS_REQUIRE_NATIVE": "1"}
    process = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    return process.stdout


def new_python(base, folder):
    run(base, "-m", "venv", "venv", cwd=folder)
    return folder / "venv/bin/python"


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    run("git", "clone", "-q", ROOT, ".", cwd=folder)
    build = "from setuptools import build_meta; build_meta.build_sdist('dist')"
    run(sys.executable, "-c", build, cwd=folder)
    return next(folder.glob("dist/*.tar.gz"))


def check_installation(python, folder):
    assert "isa: numpy" not in run(python, "-W", "error", "-m", "kernelops", cwd=folder)
    package = Path(
        run(python, "-c", "import kernelops; print(*kernelops.__path__)", cwd=folder).strip()
    )
    assert package.is_relative_to(folder)
    for file in (
        "py.typed",
        "_kernels.pyi",
        "_gpu/kernels/common.cuh",
        "../kernelops-*/**/LICENSE",
    ):
        assert any(package.glob(file)), file
    for example in EXAMPLES:
        assert "agree" in run(python, "-W", "error", example, "--small", cwd=folder)


@pytest.mark.parametrize("version", NUMPYS)
def test_the_sdist_the_wheel_and_a_git_url(sdist, tmp_path, version):
    if not shutil.which(f"python{version}"):
        pytest.skip(f"python{version} is not on PATH")
    python = new_python(f"python{version}", tmp_path)
    pip = (python, "-m", "pip", "-q")
    run(*pip, "wheel", "--no-deps", sdist, cwd=tmp_path)
    for numpy in NUMPYS[version]:
        for source in (next(tmp_path.glob("*.whl")), sdist, f"git+{ROOT.as_uri()}"):
            run(*pip, "uninstall", "-y", "kernelops", cwd=tmp_path)
            run(*pip, "install", numpy, source, cwd=tmp_path)
            check_installation(python, tmp_path)


@pytest.mark.skipif(not shutil.which("g++-11"), reason="g++-11 is not on PATH")
def test_the_oldest_gcc_with_the_oldest_numpys_headers(sdist, tmp_path):
    python = new_python(sys.executable, tmp_path)
    pip = (python, "-m", "pip", "install")
    run(*pip, "numpy==1.26.*", "setuptools>=70.1", cwd=tmp_path)
    run(*pip, "--no-build-isolation", sdist, cwd=tmp_path, CC="g++-11", CXX="g++-11")
    check_installation(python, tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="auditwheel is for Linux")
def test_the_wheel_needs_only_what_manylinux_has(sdist, tmp_path):
    python = new_python(sys.executable, tmp_path)
    run(python, "-m", "pip", "install", "auditwheel", cwd=tmp_path)
    run(python, "-m", "pip", "wheel", "--no-deps", sdist, cwd=tmp_path)
    report = run(python, "-m", "auditwheel", "show", *tmp_path.glob("*.whl"), cwd=tmp_path)
    assert 'following platform tag: "manylinux_' in " ".join(report.split())


@pytest.mark.skipif(not shutil.which("clang++"), reason="clang++ is not on PATH")
def test_clang(sdist, tmp_path):
    python = new_python(sys.executable, tmp_path)
    run(python, "-m", "pip", "install", sdist, cwd=tmp_path, CC="clang", CXX="clang++")
    assert b"clang version" in next(tmp_path.glob("venv/**/kernelops/_kernels.*so")).read_bytes()
    check_installation(python, tmp_path)
