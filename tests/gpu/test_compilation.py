"""NVRTC compiles every kernel of the catalog as CuPy would, and needs no GPU for it."""

import re

import pytest

from kernelops._gpu import catalog

nvrtc = pytest.importorskip("cupy_backends.cuda.libs.nvrtc")
pytestmark = pytest.mark.emulated
ARCHITECTURES = ["sm_75", "sm_90"]
# What CuPy adds, and what makes ptxas report.
OPTIONS = [*catalog.OPTIONS, "--device-as-default-execution-space", "-ftz=true"]
OPTIONS += ["--ptxas-options=-v"]


def local_memory(source, names, architecture):
    """The bytes of stack and of spills of each kernel."""
    program = nvrtc.createProgram(source, "kernels.cu", (), ())
    try:
        for name in names:
            nvrtc.addNameExpression(program, name)
        try:
            nvrtc.compileProgram(program, [*OPTIONS, f"-arch={architecture}"])
        finally:
            log = nvrtc.getProgramLog(program)
            assert not re.search("warning|error", log), log
        assert nvrtc.getCUBIN(program)
        pattern = r"properties for (\S+)\n.* (\d+) bytes stack frame, (\d+) bytes spill stores"
        found = {name: int(stack) + int(spills) for name, stack, spills in re.findall(pattern, log)}
        return {name: found[nvrtc.getLoweredName(program, name)] for name in names}
    finally:
        nvrtc.destroyProgram(program)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("file", catalog.KERNELS)
def test_every_kernel_compiles_and_keeps_to_registers(file, architecture):
    report = local_memory(catalog.source(file), catalog.KERNELS[file], architecture)
    assert {name: size for name, size in report.items() if size} == {}


def test_a_kernel_that_spills_is_noticed():
    source = catalog.source("inverse.cu").replace("(256, blocks)", "(1024, 2)")
    name = "invert_small<double, 32>"
    assert local_memory(source, [name], "sm_80")[name] > 0
