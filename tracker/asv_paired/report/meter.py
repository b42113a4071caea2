"""How far a long step has come: a line that is redrawn on a terminal, and repeated in a log."""

import contextlib
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from typing import Self

from .. import asv_compat

# The seconds between two lines. The thread sleeps in between, and so disturbs no timing.
ON_A_TERMINAL, IN_A_LOG = 1, 20
# Estimate the time left only once this share of the work is done.
MIN_SHARE = 0.02
# asv adds to its last line, so ours stands below that, and the cursor goes back.
_MAKE_ROOM, _SAVE, _NEXT_LINE, _RESTORE, _ERASE = (
    "\033D\033M",
    "\0337",
    "\033[B\r",
    "\0338",
    "\033[J",
)


class Meter:
    """A context that shows progress, which comes from calls of `update` or from `ask`."""

    def __init__(self, title: str, ask: Callable[[], float] | None = None) -> None:
        self._title, self._ask = title, ask
        self._stage, self._share = "", 0.0
        self._seconds_left: float | None = None
        self._start = self._stage_start = time.monotonic()
        self._is_live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._stack, self._stop = contextlib.ExitStack(), threading.Event()

    def __enter__(self) -> Self:
        self._stack.enter_context(asv_compat.before_each_message(self._erase))
        thread = threading.Thread(target=self._show, daemon=True)
        thread.start()
        for step in (self._erase, thread.join, self._stop.set):
            self._stack.callback(step)
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def update(self, share: float, stage: str = "", seconds_left: float | None = None) -> None:
        """Set the share of the stage that is done. `seconds_left` is extrapolated by default."""
        if stage != self._stage:
            self._stage, self._stage_start = stage, time.monotonic()
        self._share, self._seconds_left = share, seconds_left

    def line(self) -> str:
        now, share = time.monotonic(), self._ask() if self._ask else self._share
        title = ", ".join(filter(None, (self._title, self._stage)))
        elapsed = f"{_duration(now - self._start)} so far"
        if not MIN_SHARE <= share < 1:
            return f"{title}: {elapsed}"
        left = self._seconds_left or (now - self._stage_start) * (1 - share) / share
        return f"{title}: {share:.0%}, {elapsed}, about {_duration(left)} left"

    def _show(self) -> None:
        while not self._stop.wait(ON_A_TERMINAL if self._is_live else IN_A_LOG):
            with asv_compat.lock:
                if self._is_live:
                    text = self.line()[: shutil.get_terminal_size().columns - 1]
                    _write(f"{_ERASE}{_MAKE_ROOM}{_SAVE}{_NEXT_LINE}{text}{_RESTORE}")
                else:
                    asv_compat.flush()
                    _write(f"{self.line()}\n")

    def _erase(self) -> None:
        if self._is_live:
            _write(_ERASE)


def _write(text: str) -> None:
    print(text, end="", flush=True)


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
