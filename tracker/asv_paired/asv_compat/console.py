"""asv's log, which leaves each line open so that it can add to it."""

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Iterator

from asv.console import log

from .patching import replace

# Hold this lock to write to the terminal while a second thread may be writing too.
lock = threading.RLock()


def start_log() -> None:
    log.enable(False)


@contextlib.contextmanager
def before_each_message(prepare: Callable[[], None]) -> Iterator[None]:
    """Call `prepare` before each log message, and hold `lock` during both."""

    def write(emit: Callable[[logging.LogRecord], None], record: logging.LogRecord) -> None:
        with lock:
            prepare()
            emit(record)

    with contextlib.ExitStack() as stack:
        # asv's handlers are those that have an `emit` of their own.
        for handler in (x for x in logging.getLogger().handlers if "emit" in vars(x)):
            stack.enter_context(replace(handler, "emit", functools.partial(write, handler.emit)))
        yield
