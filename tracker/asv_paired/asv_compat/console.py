"""asv's log, which leaves each line open so that it can add to it."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator

from asv.console import log

# Hold this lock to write to the terminal while a second thread may be writing too.
lock = threading.RLock()


def start_log() -> None:
    log.enable(False)


@contextlib.contextmanager
def before_each_message(prepare: Callable[[], None]) -> Iterator[None]:
    """Call `prepare` before each log message, and hold `lock` during both."""
    emitters = {handler: handler.emit for handler in logging.getLogger().handlers}

    def guarded(emit: Callable[[logging.LogRecord], None]) -> Callable[[logging.LogRecord], None]:
        def write(record: logging.LogRecord) -> None:
            with lock:
                prepare()
                emit(record)

        return write

    for handler, emit in emitters.items():
        vars(handler)["emit"] = guarded(emit)
    try:
        yield
    finally:
        for handler, emit in emitters.items():
            vars(handler)["emit"] = emit
