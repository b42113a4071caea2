"""Lets threadpoolctl list and limit our pool, as it does those of BLAS and OpenMP."""

import threadpoolctl

from ._threads import MAX_THREADS, get_num_threads, set_num_threads
from ._version import __version__


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "kernelops"
    filename_prefixes = ("_kernels",)
    check_symbols = ("kernelops_thread_count",)

    def get_num_threads(self) -> int:
        return get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        set_num_threads(min(max(num_threads, 1), MAX_THREADS))

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(Controller)
