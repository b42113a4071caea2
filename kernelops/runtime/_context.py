"""What the current thread is doing for the runtime, which decides whether it may block."""

import threading
import warnings
from collections.abc import Callable


class _Context(threading.local):
    # In a callback or an operation. Waiting for room could then be waiting for oneself.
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


def start_thread(name: str, target: Callable[[], None]) -> threading.Thread:
    def run() -> None:
        context.in_runtime = True
        target()

    # A daemon, since the interpreter joins other threads before it lets us drain and stop them.
    thread = threading.Thread(target=run, name=f"kernelops {name}", daemon=True)
    thread.start()
    return thread
