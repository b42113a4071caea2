"""Builds the extension. The package's metadata is in setup.cfg."""

import hashlib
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
from setuptools.errors import CCompilerError, CompileError, ExecError, PlatformError

NATIVE = Path("kernelops/_native")
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]
FLAGS += ["-fvisibility=hidden", "-pthread", "-Wall", "-Wextra", "-Wno-psabi"]
# Everything under kernels/ is compiled once for each of these. The baseline comes first, so that
# its copy of any shared inline function is the one that the linker keeps.
ISAS: dict[str, list[str]] = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64") and not os.environ.get("KERNELOPS_ONE_ISA"):
    ISAS["avx2"] = ["-mavx2", "-mfma"]
    ISAS["avx512"] = [*ISAS["avx2"], "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw"]
    ISAS["avx512"].append("-mprefer-vector-width=512")
    FLAGS.append("-DKERNELOPS_X86_ISAS")
# Each Python passes some of these on. Wrapping integers would keep loops from vectorising.
PYTHONS_FLAGS = {"-fwrapv", "-fno-strict-overflow", "-Wsign-compare"}
# Copies of each loop for a stride of 1 only slow the build.
GCC_FLAG = "-fno-version-loops-for-strides"
EXTRA_FLAGS = os.environ.get("KERNELOPS_CXXFLAGS", "").split()
# Objects are named by all that went into them, so builds of any commit can share this folder.
OBJECTS = Path(os.environ.get("KERNELOPS_OBJECTS") or "build/objects")
KEPT_OBJECTS = 2000


class BuildPerIsa(build_ext):  # type: ignore[misc]
    def build_extensions(self) -> None:
        if os.environ.get("KERNELOPS_REQUIRE_NATIVE") == "1" or self.has_compiler():
            command = getattr(self.compiler, "compiler_so_cxx", self.compiler.compiler_so)
            self.command = [word for word in command if word not in PYTHONS_FLAGS]
            self.version = subprocess.getoutput(shlex.join([*self.command, "--version"]))
            if "Free Software" in self.version:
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
        OBJECTS.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda job: self.compile_once(*job), jobs))
        target = Path(self.get_ext_fullpath(extension.name))
        target.unlink(missing_ok=True)  # Or the linker would go by the objects' dates.
        self.compiler.link_shared_object(
            objects, str(target), extra_postargs=["-pthread", *EXTRA_FLAGS], target_lang="c++"
        )
        for unused in sorted(OBJECTS.glob("*.o"), key=os.path.getmtime)[:-KEPT_OBJECTS]:
            unused.unlink(missing_ok=True)

    def compile_once(self, source: str, isa: str) -> str:
        """Compile one source for one ISA, unless the same text has been compiled the same way."""
        command = [*self.command, *FLAGS, *ISAS[isa], f"-DKERNELOPS_ISA={isa}", *EXTRA_FLAGS]
        paths = [f"-I{folder}" for folder in (NATIVE, *self.compiler.include_dirs)]
        paths += ["-isystem", numpy.get_include(), source]
        text = subprocess.run([*command, *paths, "-E"], stdout=subprocess.PIPE).stdout
        target = (
            OBJECTS
            / f"{hashlib.sha256(repr([self.version, command, text]).encode()).hexdigest()}.o"
        )
        if self.force or not target.exists():
            partial = target.with_suffix(f".{os.getpid()}.partial")
            if subprocess.run([*command, *paths, "-c", "-o", partial]).returncode:
                raise CompileError(f"{source} does not compile for {isa}")
            partial.replace(target)
        target.touch()
        return str(target)


setup(
    ext_modules=[Extension("kernelops._kernels", sorted(map(str, NATIVE.rglob("*.cpp"))))],
    cmdclass={"build_ext": BuildPerIsa},
)
