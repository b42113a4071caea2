"""An error of queued work. One that nobody has seen ends in a warning."""

import warnings
from dataclasses import dataclass


@dataclass(eq=False)
class Fault:
    """The error of one operation or callback, which all that depends on it shares."""

    error: BaseException
    source: str = "an operation"
    seen: bool = False

    def warn_if_unseen(self, stacklevel: int = 1) -> None:
        if not self.seen:
            self.seen = True
            message = f"{self.source} failed, and nobody looked: {self.error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=stacklevel + 1)

    def __del__(self) -> None:
        self.warn_if_unseen()
