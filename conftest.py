import pytest

# They import CuPy, and have no examples to run.
collect_ignore = ["kernelops/_gpu", "kernelops/runtime/_cuda.py"]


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
