"""asv's log, which leaves each line open so that it can add to it."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator

from asv.console import log

# Held by whoever writes to the terminal, while a second thread may.
lock = threading.RLock()


def start_log() -> None:
    """As asv does for its own commands."""
    log.enable(False)


@contextlib.contextmanager
def before_each_message(prepare: Callable[[], None]) -> Iterator[None]:
    """Call it, and write the message, with `lock` held."""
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
