"""Whether there is a GPU that works, and if not, why."""

import ctypes

from .._types import Target


def has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def probe(index: int | None = None) -> tuple[str, str]:
    """Return a card's name, by default the current one's, or else nothing and the reason.

    This starts CUDA. It raises IndexError, with the number of cards, if `index` is none of them.
    """
    if not has_driver():
        return "", "there is no NVIDIA driver"
    try:
        import cupy
    except ImportError as error:
        return "", f"CuPy cannot be imported ({error}); install the cuda12 or the cuda13 extra"
    try:
        from .devices import on_own_thread
        from .elementwise import relu

        def run_a_kernel() -> None:
            x = cupy.zeros((1,), "float32")
            cupy.asnumpy(relu(x, Target(x.shape, x.dtype)))

        count = cupy.cuda.runtime.getDeviceCount()
        index = cupy.cuda.runtime.getDevice() if index is None else index
        if index < count:
            on_own_thread(index, run_a_kernel)
            return cupy.cuda.runtime.getDeviceProperties(index)["name"].decode(), ""
    except Exception as error:  # The driver, NVRTC and the loader each have their own classes.
        return "", f"CuPy {cupy.__version__} cannot run a kernel: {type(error).__name__}: {error}"
    raise IndexError(count)
