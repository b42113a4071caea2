"""The choice of ISA, and installing with an old compiler or assembler, or with none."""

import ast
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernelops as ko
from kernelops._cpu import native

from .calls import OPERATIONS, arguments
from .support import output_of, run_python

ROOT = Path(__file__).parents[2]


def test_the_extension_is_built_and_its_stub_is_true():
    assert native.why_missing == ""
    stub = ast.parse((ROOT / "kernelops/_kernels.pyi").read_text()).body
    counts = {x.name: len(x.args.posonlyargs) for x in stub if isinstance(x, ast.FunctionDef)}
    assert set(counts) == {name for name in vars(native.extension) if not name.startswith("_")}
    for name, count in counts.items():
        with pytest.raises(TypeError, match=f"expected {count} arguments"):
            getattr(native.extension, name)(*range(99))


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_ordinary_arguments_never_reach_the_slow_path(native_isa, monkeypatch, name, dtype):
    monkeypatch.setattr("kernelops._ops.inputs.arrays.convert", None)
    args = arguments(name, dtype)
    if name in ("sparse_segment_sum", "sparse_segment_sum_grad"):
        getattr(ko, name)(*args, weights=args[0][0])
        ko.sparse_segment_sum_grad_compact(*args, weights=args[0][0])
    out = getattr(ko, name)(*args)
    assert getattr(ko, name)(*args, out=out) is out


def test_the_environment_forces_an_isa():
    for name in native.available_isas():
        source = "import kernelops; print(kernelops.get_config()['isa'])"
        assert output_of(source, KERNELOPS_ISA=name) == name
    assert "KERNELOPS_ISA is 'mmx'" in run_python("import kernelops", KERNELOPS_ISA="mmx").stderr


@pytest.fixture
def source_tree(tmp_path):
    ignore = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "kernelops", tmp_path / "kernelops", ignore=ignore)
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def install_without_compiler(tree, compiler="no-such-compiler", **environment):
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", tree / "site"]
    return subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, tree],
        env={**os.environ, "CC": compiler, "CXX": compiler, **environment},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("compiler", ["no-such-compiler", "g++ -w -U__clang__ -D__GNUC__=10"])
def test_without_a_compiler_it_runs_on_numpy_and_says_so_once(source_tree, compiler):
    assert install_without_compiler(source_tree, compiler).returncode == 0
    source = """
        import sys
        sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder)]
        import kernelops as ko
        print(ko.relu([-1, 2]), ko.relu([3]), ko.get_config()["isa"])
    """
    process = run_python(source, PYTHONPATH=str(source_tree / "site"), KERNELOPS_ISA="")
    assert process.stdout == "[0 2] [3] numpy\n"
    assert process.stderr.count("runs on plain NumPy") == 1
    assert "GCC 11" in process.stderr


def test_an_unbuilt_source_folder_is_named_as_the_cause(source_tree):
    process = run_python("import kernelops", PYTHONPATH=str(source_tree), KERNELOPS_ISA="")
    assert "imported the source folder" in process.stderr


def test_a_build_that_requires_native_kernels_fails_instead(source_tree):
    process = install_without_compiler(source_tree, KERNELOPS_REQUIRE_NATIVE="1")
    assert process.returncode != 0
    assert "no-such-compiler" in process.stdout + process.stderr


# As Apple's Clang does, it refuses to preprocess for two architectures. It compiles nothing.
UNIVERSAL_COMPILER = """#!/bin/sh
case " $* " in
*" -arch "*" -arch "*" -E "*) exit 1 ;;
*" -E "*) echo "$*"; exit $PREPROCESSOR_STATUS ;;
esac
for word; do [ "$previous" = -o ] && echo "$*" > "$word"; previous=$word; done
exit 0
"""


@pytest.mark.parametrize("status", [0, 1])
def test_two_architectures_give_each_source_its_object_and_no_failure_is_ignored(
    source_tree, status
):
    compiler = source_tree / "compiler"
    compiler.write_text(UNIVERSAL_COMPILER)
    compiler.chmod(0o755)
    process = install_without_compiler(
        source_tree,
        f"{compiler} -arch arm64 -arch x86_64",
        PREPROCESSOR_STATUS=str(status),
        KERNELOPS_OBJECTS=str(source_tree / "objects"),
    )
    assert process.returncode == status, process.stderr
    commands = [path.read_text() for path in source_tree.glob("objects/*.o")]
    assert len(commands) == (0 if status else len(list(source_tree.glob("kernelops/**/*.cpp"))))
    assert all("-arch arm64 -arch x86_64" in x and "avx" not in x for x in commands)


# It keeps what it has assembled, and refuses what matches a pattern.
ASSEMBLER = """#!/bin/sh
for source; do :; done
grep -q "$UNKNOWN_INSTRUCTION" "$source" && exit 1
as "$@" && cat "$source" >> "$0.log"
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or sys.platform != "linux" or not shutil.which("g++"),
    reason="it needs GCC on x86-64",
)
@pytest.mark.parametrize(
    ("isa", "unknown", "has_vnni"),
    [("avx2", "{vex}", False), ("avx512", "{vex}", True), ("avx512", "vpdpwssd", False)],
)
def test_an_old_assembler_costs_only_the_instruction_it_lacks(source_tree, isa, unknown, has_vnni):
    for source in source_tree.glob("kernelops/**/*.cpp"):
        if source.name != "int8.cpp":  # The others would take minutes.
            source.unlink()
    assembler = source_tree / "as"
    assembler.write_text(ASSEMBLER)
    assembler.chmod(0o755)
    process = install_without_compiler(
        source_tree,
        "g++",
        UNKNOWN_INSTRUCTION=unknown,
        KERNELOPS_BUILD_ISA=isa,
        KERNELOPS_CXXFLAGS=f"-O0 -B{source_tree}/",
        KERNELOPS_OBJECTS=str(source_tree / "objects"),
    )
    assert process.returncode == 0, process.stderr
    _, kernel = (source_tree / "as.log").read_text().split('"int8.cpp"')
    assert ("vpdpwssd" in kernel) == has_vnni


def test_make_refuses_an_old_python_and_leaves_nothing_behind(source_tree):
    shutil.copy(ROOT / "Makefile", source_tree)
    shutil.copytree(ROOT / "tracker", source_tree / "tracker")
    (source_tree / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 10, 0)")
    process = subprocess.run(
        ["make", "bench", f"PYTHON={sys.executable}"],
        cwd=source_tree,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": str(source_tree)},
        capture_output=True,
        text=True,
    )
    assert process.returncode
    assert "kernelops needs Python 3.11 or later" in process.stderr
    assert not (source_tree / ".venv").exists()
