"""Compiles the .cu files for this processor, and loads them and ASan into the process."""

import ctypes
import functools
import hashlib
import os
import subprocess
from pathlib import Path

from kernelops._gpu import catalog

HERE = Path(__file__).parent
CACHE = HERE.parents[2] / "build" / "emulator"
COMMON = ["g++", "-std=c++17", "-O1", "-g1", "-shared", "-fPIC", f"-I{HERE}"]
# Without this, no kernel could be inlined into its entry, or called directly.
COMMON += ["-fno-semantic-interposition"]
# The stack belongs to fibers, so UBSan alone checks the bounds of local arrays.
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "--param=asan-stack=0"]
SANITIZED += ["-fno-strict-aliasing"]
# A shadow stack would refuse a return into another fiber.
_WARP_FLAGS = ["-O3", "-fcf-protection=none"]


class Entry(ctypes.Structure):
    _fields_ = [("thread", ctypes.c_void_p), ("kinds", ctypes.c_void_p), ("count", ctypes.c_long)]


@functools.cache
def asan():
    """Loaded late, it does not replace malloc. Device memory comes from its allocator by name."""
    path = subprocess.check_output(["g++", "-print-file-name=libasan.so"], text=True).strip()
    options = ctypes.CDLL(str(_build(_ASAN_OPTIONS, [])), ctypes.RTLD_GLOBAL)
    library = ctypes.CDLL(path)
    library["__asan_init"]()
    library.options = options
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.memalign.argtypes, library.memalign.restype = [size, size], pointer
    library.free.argtypes = [pointer]
    library.first_poisoned = library["__asan_region_is_poisoned"]
    library.first_poisoned.argtypes, library.first_poisoned.restype = [pointer, size], pointer
    return library


_ASAN_OPTIONS = """extern "C" const char* __asan_default_options() {
    return "verify_asan_link_order=0:detect_leaks=0:abort_on_error=1:quarantine_size_mb=32";
}"""


@functools.cache
def warps():
    code = (HERE / "warps.cpp").read_text()
    library = ctypes.CDLL(str(_build(code, _WARP_FLAGS)), ctypes.RTLD_GLOBAL)
    library.run_grid.restype = ctypes.c_char_p
    library.run_grid.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_uint] * 2 + [ctypes.c_bool] * 2
    return library


@functools.cache
def entries(source, file):
    """The function and the kinds of parameters of each kernel that the catalog lists."""
    asan(), warps()
    names = catalog.KERNELS[file]
    table = ", ".join(f"entry_of<{name}>({name})" for name in names)
    code = f'#include "cuda.h"\n{source}\nextern "C" {{ Entry entries[] = {{{table}}}; }}\n'
    found = (Entry * len(names)).in_dll(ctypes.CDLL(str(_build(code, SANITIZED))), "entries")
    kinds = (ctypes.string_at(entry.kinds, entry.count) for entry in found)
    return {name: (entry.thread, x) for name, entry, x in zip(names, found, kinds, strict=True)}


def _build(code, flags):
    key = repr([code, COMMON, flags, (HERE / "cuda.h").read_text()])
    path = CACHE / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.so"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        command = [*COMMON, *flags, "-x", "c++", "-", "-o", partial]
        built = subprocess.run(command, input=code, text=True, capture_output=True)
        assert built.returncode == 0, built.stderr
        partial.rename(path)
    return path
