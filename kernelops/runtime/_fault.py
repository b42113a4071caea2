"""An error of queued work, and how it reaches the program."""

import traceback
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(eq=False)
class Fault:
    """The error of one operation or callback, which all that depends on it shares."""

    error: BaseException
    number: int = 0  # of the operation, in the order of their queueing
    source: str = "an operation"
    seen: bool = False
    skipped_on: set[str] = field(default_factory=set)  # the streams on which it has cost work

    def warn(self, stacklevel: int = 1) -> None:
        """For where there is no caller to raise it to."""
        ending = "later work was skipped" if self.seen else "nobody looked"
        self.seen = True
        message = f"{self.source} failed, and {ending}: {self.error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=stacklevel + 1)

    def __del__(self) -> None:
        if not self.seen:
            self.warn()


def attach(faults: Iterable[Fault], error: BaseException) -> None:
    """Add each of the other errors to the traceback of `error`."""
    for fault in dict.fromkeys(faults):
        fault.seen = True
        if fault.error is not error:
            text = "".join(traceback.format_exception(fault.error)).rstrip()
            error.add_note(f"\nOther queued work failed too:\n{text}")


def raise_first(faults: list[Fault]) -> None:
    """Raise the error of the operation that was queued first, with the others attached."""
    if faults:
        error = min(faults, key=lambda fault: fault.number).error
        attach(faults, error)
        raise error
