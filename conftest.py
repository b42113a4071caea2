import gc
import importlib.util
import os

import pytest

# pyarrow's own allocator reserves addresses that the emulator's ASan needs.
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"

# After each product, and after its import, OpenBLAS would spin for 100 ms on another test's core.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

# At the default of 700 new objects, the collector keeps walking those of 10,000 tests.
gc.set_threshold(50_000)

# They import CuPy or PyTorch. `make test-torch` runs the examples of the last three.
collect_ignore = [
    "kernelops/_gpu",
    "kernelops/runtime/_cuda.py",
    "kernelops/torch",
    "docs/models.md",
    "docs/torch.md",
]
if importlib.util.find_spec("flox") is None:
    collect_ignore += ["kernelops/flox", "docs/flox.md"]


def _has_driver():
    from kernelops._gpu import availability  # Late, since a variant's build may stand in for it.

    return availability.has_driver()


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """CUDA and the emulator's ASan cannot share a process, and `get_config` alone starts CUDA."""
    for item in items:
        if item.name == "gpu.md":
            item.add_marker("emulated")
    result = yield  # `-m` selects.
    emulated = [item for item in items if item.get_closest_marker("emulated")]
    if emulated and len(emulated) == len(items):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif emulated and _has_driver():
        for item in emulated:
            item.add_marker(pytest.mark.skip(reason="beside CUDA, run it alone: -m emulated"))
    return result


@pytest.fixture(autouse=True)
def gpu_for_its_page(request):
    """The example in docs/gpu.md runs on the emulator."""
    if request.node.name != "gpu.md":
        yield
        return
    from tests.gpu.devices import can_emulate, opened

    if can_emulate.args[0]:
        pytest.skip(can_emulate.kwargs["reason"])
    with opened("emulated"):
        yield


# What no installation can supply. With KERNELOPS_NO_SKIPS=1, any other skip is a failure.
UNAVOIDABLE = ("needs a GPU", "needs two cores", "the sanitizer holds", "CuPy compiles kernels so")


def _refuse_skip(report):
    if report.skipped and os.environ.get("KERNELOPS_NO_SKIPS") == "1":
        reason = str(report.longrepr)
        if not any(words in reason for words in UNAVOIDABLE):
            report.outcome, report.longrepr = "failed", f"KERNELOPS_NO_SKIPS forbids {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))
