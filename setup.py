"""Builds the extension. The package's metadata is in setup.cfg."""

import hashlib
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

NATIVE = Path("kernelops/_native")
FLAGS = ["-std=c++17", "-O3", "-g0", "-DNDEBUG", "-ffp-contract=fast", "-fno-math-errno"]
FLAGS += ["-fvisibility=hidden", "-pthread", "-Wall", "-Wextra", "-Wno-psabi"]
ISA_INDEPENDENT = ("binding", "core")
AVX2 = ["-mavx2", "-mfma", "-mf16c"]  # Every processor with the first two has the third.
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mprefer-vector-width=512"]
# The other folders are compiled once for each of these. The baseline comes first, so that
# its copy of any shared inline function is the one that the linker keeps.
ISAS = {"baseline": [], "avx2": AVX2, "avx512": AVX512}
# The int8 kernel is faster with these instructions, which need binutils 2.36 and 2.30.
VNNI = {"avx2": "{vex} vpdpwssd %ymm0, %ymm0, %ymm0", "avx512": "vpdpwssd %zmm0, %zmm0, %zmm0"}
# Each Python passes some of these on. Wrapping integers would keep loops from vectorising.
PYTHONS_FLAGS = {"-fwrapv", "-fno-strict-overflow", "-Wsign-compare"}
# Copies of each loop for a stride of 1 only slow the build.
GCC_FLAG = "-fno-version-loops-for-strides"
# Parsing these takes longer than compiling the rest of a small file, so GCC precompiles them.
BINDING_HEADERS = ("Python.h", "atomic", "optional", "vector")
KERNEL_HEADERS = ("simd/vector.h", "atomic", "vector")
EXTRA_FLAGS = os.environ.get("KERNELOPS_CXXFLAGS", "").split()
# Objects are named by all that went into them, so builds of any commit can share this folder.
OBJECTS = Path(os.environ.get("KERNELOPS_OBJECTS") or "build/objects")
KEPT_OBJECTS = 2000
PROGRESS_SECONDS = 15
PROBE = """
#include <Python.h>
#include <optional>
#if !defined(__clang__) && __GNUC__ < 11
#error kernelops needs GCC 11 or later
#endif
std::optional<int> x;
"""


def split_architectures(command: list[str]) -> tuple[list[str], list[str]]:
    """The command without its `-arch` flags, which macOS has, and the names that they give."""
    others, names, words = [], [], iter(command)
    for word in words:
        if word == "-arch":
            names.append(next(words))
        else:
            others.append(word)
    return others, list(dict.fromkeys(names))


def output_of(command: list[str], failure: str) -> bytes:
    try:
        return subprocess.check_output(command)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CompileError(f"{failure}: {error}") from None


def cost_of(source: str) -> int:
    """A kernel is instantiated for many types and tiles, and takes ten times as long."""
    return 1 if Path(source).parent.name in ISA_INDEPENDENT else 10


def report_progress(costs: dict[Future[str], int]) -> None:
    """pip hides a build's output, so the tracker reads the share that is done from a file."""
    done, last_line = 0, time.monotonic()
    for count, future in enumerate(as_completed(costs), 1):
        done += costs[future]
        if file := os.environ.get("ASV_PAIRED_BUILD_PROGRESS"):
            Path(file).write_text(str(done / sum(costs.values())))
        if time.monotonic() > last_line + PROGRESS_SECONDS:
            print(f"kernelops: {count} of {len(costs)} files are compiled", file=sys.stderr)
            last_line = time.monotonic()


class BuildPerIsa(build_ext):  # type: ignore[misc]
    def build_extensions(self) -> None:
        command = getattr(self.compiler, "compiler_so_cxx", self.compiler.compiler_so)
        command = [word for word in command if word not in PYTHONS_FLAGS]
        self.command, architectures = split_architectures(command)
        if os.environ.get("ARCHFLAGS"):
            _, architectures = split_architectures(os.environ["ARCHFLAGS"].split())
        self.architectures = [["-arch", name] for name in architectures] or [[]]
        try:
            self.probe_compiler()
        except CompileError as error:
            if os.environ.get("KERNELOPS_REQUIRE_NATIVE") == "1":
                raise
            print(f"kernelops: installing on plain NumPy, since {error}", file=sys.stderr)
            self.extensions: list[Any] = []
            return
        targets = architectures or [sysconfig.get_platform()]
        self.isas = list(ISAS) if all(x.endswith("x86_64") for x in targets) else ["baseline"]
        only = os.environ.get("KERNELOPS_BUILD_ISA") or "all"
        if only not in (choices := [*self.isas, "host", "all"]):
            sys.exit(f"KERNELOPS_BUILD_ISA must be {' or '.join(choices)}, not {only!r}")
        if only != "all":
            self.isas = [self.best_of_host() if only == "host" else only]
        self.is_gcc = b"Free Software" in self.version
        if self.is_gcc:
            FLAGS.append(GCC_FLAG)
        for isa in self.isas:
            if isa in VNNI and not self.assembles(VNNI[isa]):
                print(f"kernelops: the assembler is too old for VNNI in {isa}", file=sys.stderr)
                ISAS[isa] = [*ISAS[isa], "-DKERNELOPS_NO_VNNI"]
        super().build_extensions()

    def best_of_host(self) -> str:
        """The last ISA whose every flag the compiler would also set for this processor."""
        if len(self.isas) == 1:
            return self.isas[0]
        command = [*self.command, "-march=native", "-dM", "-E", "-x", "c++", os.devnull]
        macros = output_of(command, "the compiler cannot tell the processor").decode().split()
        needs = {x: [f"__{y[2:].upper()}__" for y in ISAS[x] if "=" not in y] for x in self.isas}
        return [isa for isa in self.isas if set(needs[isa]) <= set(macros)][-1]

    def assembles(self, instruction: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.cpp")
            probe.write_text(f'void probe() {{ asm("{instruction}"); }}\n')
            # With link-time optimisation, the assembler would not run yet.
            options = [*EXTRA_FLAGS, "-fno-lto", "-c", str(probe), "-o", f"{probe}.o"]
            command = [*self.command, *self.architectures[0], *options]
            return subprocess.run(command, capture_output=True).returncode == 0

    def probe_compiler(self) -> None:
        failure = "there is no working GCC 11 or later, or Clang"
        self.version = output_of([*self.command, "--version"], failure)
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.cpp")
            probe.write_text(PROBE)
            paths = [f"-I{folder}" for folder in self.compiler.include_dirs]
            output_of([*self.command, *FLAGS, *paths, "-fsyntax-only", str(probe)], failure)

    def build_extension(self, extension: Any) -> None:
        shared = [path for path in extension.sources if Path(path).parent.name in ISA_INDEPENDENT]
        # Only these call into the ISAs, so a kernel's object serves a build of any set of them.
        present = [f"-DKERNELOPS_HAS_{isa.upper()}" for isa in self.isas]
        jobs = [(path, "baseline", present) for path in shared]
        jobs += [(x, isa, []) for isa in self.isas for x in extension.sources if x not in shared]
        OBJECTS.mkdir(parents=True, exist_ok=True)
        self.lock = threading.Lock()
        with tempfile.TemporaryDirectory() as self.temp, ThreadPoolExecutor(os.cpu_count()) as pool:
            # The longest first, so that no core waits for the last one.
            order = sorted(range(len(jobs)), key=lambda x: -cost_of(jobs[x][0]))
            futures = {x: pool.submit(self.compile_once, *jobs[x]) for x in order}
            report_progress({future: cost_of(jobs[x][0]) for x, future in futures.items()})
        objects = [futures[x].result() for x in range(len(jobs))]
        target = Path(self.get_ext_fullpath(extension.name))
        target.unlink(missing_ok=True)  # Or the linker would go by the objects' dates.
        self.compiler.link_shared_object(
            objects, str(target), extra_postargs=["-pthread", *EXTRA_FLAGS], target_lang="c++"
        )
        for unused in sorted(OBJECTS.glob("*.o"), key=os.path.getmtime)[:-KEPT_OBJECTS]:
            unused.unlink(missing_ok=True)

    def compile_once(self, source: str, isa: str, defines: list[str]) -> str:
        """Compile one source for one ISA, unless the same text has been compiled the same way."""
        command = [*self.command, *FLAGS, *ISAS[isa], f"-DKERNELOPS_ISA={isa}", *EXTRA_FLAGS]
        paths = [f"-I{folder}" for folder in (NATIVE, *self.compiler.include_dirs)]
        paths += ["-isystem", numpy.get_include(), *defines]
        failure = f"{source} does not compile for {isa}"
        # Without debugging information, an object does not depend on the paths of its headers.
        last_level = [flag for flag in command if flag.startswith("-g")][-1]
        options = [source, "-P", "-E"] if last_level == "-g0" else [source, "-E"]
        # A compiler preprocesses for one architecture at a time.
        texts = [output_of([*command, *x, *paths, *options], failure) for x in self.architectures]
        command += [word for flag in self.architectures for word in flag]
        digest = hashlib.sha256(repr([self.version, command, texts]).encode()).hexdigest()
        target = OBJECTS / f"{digest}.o"
        if self.force or not target.exists():
            partial = target.with_suffix(f".{os.getpid()}.partial")
            options = self.precompile_headers([*command, *paths], Path(source).parent.name, isa)
            output_of([*command, *paths, *options, source, "-c", "-o", str(partial)], failure)
            partial.replace(target)
        target.touch()
        return str(target)

    def precompile_headers(self, command: list[str], part: str, isa: str) -> list[str]:
        """The flags that load a part's precompiled headers, which are made at their first use."""
        if not self.is_gcc or part == "core":
            return []
        name, headers = (part, BINDING_HEADERS) if part == "binding" else (isa, KERNEL_HEADERS)
        header = Path(self.temp, f"{name}.h")
        with self.lock:
            if not header.exists():
                header.write_text("".join(f"#include <{x}>\n" for x in headers))
                # If this fails, GCC reads the header itself, and reports any error there.
                subprocess.run([*command, "-x", "c++-header", "-c", header], capture_output=True)
        return ["-include", str(header)]


setup(
    ext_modules=[Extension("kernelops._kernels", sorted(map(str, NATIVE.rglob("*.cpp"))))],
    cmdclass={"build_ext": BuildPerIsa},
)
