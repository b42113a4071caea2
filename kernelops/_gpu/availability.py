"""Whether there is a GPU that works, and if not, why."""

import ctypes


def has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def probe() -> tuple[str, str]:
    """Return the current card's name, or else nothing and the reason. This starts CUDA."""
    if not has_driver():
        return "", "there is no NVIDIA driver"
    try:
        import cupy
    except ImportError as error:
        return "", f"CuPy cannot be imported ({error}); install the cuda12 or the cuda13 extra"
    try:
        from .elementwise import relu

        x = cupy.zeros((1,), "float32")
        cupy.asnumpy(relu(x, x.dtype, None))
        name = cupy.cuda.runtime.getDeviceProperties(x.device.id)["name"]
    except Exception as error:  # The driver, NVRTC and the loader each have their own classes.
        return "", f"CuPy {cupy.__version__} cannot run a kernel: {type(error).__name__}: {error}"
    return name.decode(), ""
