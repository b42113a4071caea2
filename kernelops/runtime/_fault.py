"""An error of queued work, and how it reaches the program."""

import logging
import traceback
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FrameType


@dataclass(eq=False)
class Fault:
    """The error of one operation or callback, which all that depends on it shares."""

    error: BaseException
    number: int = 0  # of the operation, in the order of their queueing
    source: str = "an operation"
    seen: bool = False
    skipped_on: set[str] = field(default_factory=set)  # the streams that skipped work for it

    def __post_init__(self) -> None:
        self._traceback = self.error.__traceback__
        if self._traceback:
            _release_arguments(self.error, self._traceback.tb_frame)

    def read(self) -> BaseException:
        """As in asyncio, each reader gets the first traceback, since every `raise` extends it."""
        self.seen = True
        return self.error.with_traceback(self._traceback)

    def warn(self) -> None:
        """Report the error as a warning, where there is no caller to raise it to."""
        ending = "later work was skipped" if self.seen else "nobody looked"
        self.seen = True
        message = f"{self.source} failed, and {ending}: {self.error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)

    def __del__(self) -> None:
        if not self.seen:
            self.warn()


def _release_arguments(error: BaseException, catcher: FrameType) -> None:
    """Clear the frames of the failed call, which would keep the device's memory alive.

    `traceback.clear_frames` would also clear frames that `catcher` did not call, such as that of a
    suspended generator, and would miss those of the chained errors.
    """
    errors, seen, own = [error], set[int](), {catcher}
    while errors:
        if id(error := errors.pop()) in seen:
            continue
        seen.add(id(error))
        errors += [x for x in (error.__cause__, error.__context__) if x is not None]
        errors += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for frame, _ in traceback.walk_tb(error.__traceback__):
            stack = [frame]
            while stack[-1] not in own and (caller := stack[-1].f_back):
                stack.append(caller)
            own.update(stack if stack[-1] in own else ())
    for frame in own - {catcher}:
        frame.clear()


def attach(faults: Iterable[Fault], error: BaseException) -> None:
    """Add each of the other errors to the traceback of `error`."""
    for fault in dict.fromkeys(faults):
        if fault.error is error:
            fault.seen = True
            continue
        text = "".join(traceback.format_exception(fault.read())).rstrip()
        note = f"\nOther queued work failed too:\n{text}"
        try:
            error.add_note(note)
        except Exception:  # A frozen dataclass takes no note.
            logging.getLogger("kernelops.runtime").error(note.lstrip())


def raise_first(faults: list[Fault]) -> None:
    """Raise the error of the operation that was queued first, with the others attached."""
    if faults:
        error = min(faults, key=lambda fault: fault.number).read()
        attach(faults, error)
        raise error
