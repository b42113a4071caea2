"""What the current thread is doing for the runtime, which decides whether it may block."""

import os
import threading
import warnings
from collections.abc import Callable


class _Context(threading.local):
    # True in a callback or an operation, where waiting for a slot or for memory could deadlock.
    in_runtime = False
    in_callback = False


context = _Context()


def warn_if_in_callback(fn: Callable[[], object] | None = None) -> None:
    """Call `fn`, or else warn, but only from inside a callback. Code that blocks can call it.

    Examples
    --------
    >>> warn_if_in_callback(lambda: print("in a callback"))
    """
    if fn is not None and not callable(fn):
        raise TypeError(f"fn must be callable, not {type(fn).__name__}")
    if not context.in_callback:
        return
    if fn is None:
        message = "a blocking call inside a callback holds up the stream's later callbacks"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    else:
        fn()


class RuntimeThread(threading.Thread):
    """A daemon, since the interpreter joins other threads before it lets us drain and stop them."""

    def __init__(self, name: str, target: Callable[[], None]) -> None:
        super().__init__(target=target, name=f"kernelops {name}", daemon=True)
        self._process, self._has_ended = os.getpid(), False

    @property
    def is_serving(self) -> bool:
        """Ctrl-C inside `is_alive` would mark a live thread as ended, before Python 3.13."""
        return not self._has_ended and self._process == os.getpid()

    @property
    def is_current(self) -> bool:
        return self is threading.current_thread()

    def run(self) -> None:
        context.in_runtime = True
        try:
            super().run()
        finally:
            self._has_ended = True
