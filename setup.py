"""Builds the extension. The package's metadata is in setup.cfg."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

NATIVE = Path("kernelops/_native")
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-wrapv"]
FLAGS += ["-fvisibility=hidden", "-pthread", "-Wall", "-Wextra", "-Wno-psabi"]
# Everything under kernels/ is compiled once for each of these. The baseline comes first, so that
# its copy of any shared inline function is the one that the linker keeps.
ISAS: dict[str, list[str]] = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64") and not os.environ.get("KERNELOPS_ONE_ISA"):
    ISAS["avx2"] = ["-mavx2", "-mfma"]
    ISAS["avx512"] = [*ISAS["avx2"], "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw"]
    ISAS["avx512"].append("-mprefer-vector-width=512")
    FLAGS.append("-DKERNELOPS_X86_ISAS")
# Copies of each loop for a stride of 1 only slow the build.
GCC_FLAG = "-fno-version-loops-for-strides"
EXTRA_FLAGS = os.environ.get("KERNELOPS_CXXFLAGS", "").split()


class BuildPerIsa(build_ext):  # type: ignore[misc]
    def build_extensions(self) -> None:
        if os.environ.get("KERNELOPS_REQUIRE_NATIVE") == "1" or self.has_compiler():
            command = getattr(self.compiler, "compiler_so_cxx", self.compiler.compiler_so)
            if "Free Software" in subprocess.getoutput(shlex.join([*command, "--version"])):
                FLAGS.append(GCC_FLAG)
            super().build_extensions()
        else:
            print("kernelops: no C++17 compiler; installing on plain NumPy", file=sys.stderr)
            self.extensions: list[Any] = []

    def has_compiler(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.cpp")
            probe.write_text("#include <Python.h>\n#include <optional>\nstd::optional<int> x;\n")
            try:
                self.compiler.compile([str(probe)], folder, extra_postargs=FLAGS)
            except (CCompilerError, ExecError, PlatformError):
                return False
        return True

    def build_extension(self, extension: Any) -> None:
        shared = [path for path in extension.sources if Path(path).parent.name != "kernels"]
        jobs = [(path, "baseline") for path in shared]
        jobs += [(path, isa) for isa in ISAS for path in extension.sources if path not in shared]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda job: self.compile_once(*job), jobs))
        self.compiler.link_shared_object(
            objects,
            self.get_ext_fullpath(extension.name),
            extra_postargs=["-pthread", *EXTRA_FLAGS],
            target_lang="c++",
        )

    def compile_once(self, source: str, isa: str) -> str:
        """Compile one source for one ISA, unless its object is newer than all that it includes."""
        folder = str(Path(self.build_temp, isa))
        target = Path(self.compiler.object_filenames([source], output_dir=folder)[0])
        flags = [*FLAGS, *ISAS[isa], f"-DKERNELOPS_ISA={isa}", "-MMD", *EXTRA_FLAGS]
        flags += ["-isystem", numpy.get_include()]
        command, stamp = repr([self.compiler.compiler_so, flags]), target.with_suffix(".command")
        if not self.force and target.exists() and stamp.exists() and stamp.read_text() == command:
            inputs = map(Path, target.with_suffix(".d").read_text().replace("\\\n", "").split()[1:])
            if all(
                path.exists() and path.stat().st_mtime < target.stat().st_mtime for path in inputs
            ):
                return str(target)
        self.compiler.compile([source], folder, include_dirs=[str(NATIVE)], extra_postargs=flags)
        stamp.write_text(command)
        return str(target)


setup(
    ext_modules=[Extension("kernelops._kernels", sorted(map(str, NATIVE.rglob("*.cpp"))))],
    cmdclass={"build_ext": BuildPerIsa},
)
