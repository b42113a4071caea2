"""The processes that a process has started, in whatever group or session they are.

On macOS, they are found only from Python 3.13 on, and only while their parent is alive.
"""

import contextlib
import os
import signal

import psutil

from . import guard


class Descendants:
    """A process's descendants, remembered so that they can be killed even after it crashes."""

    def __init__(self, ancestor: psutil.Process) -> None:
        self._ancestor = ancestor
        self.known: set[psutil.Process] = set()

    def stop(self) -> None:
        """Stop all descendants of the stopped ancestor. Repeat, as they may start new ones."""
        self.send(signal.SIGSTOP)
        while new := self._find() - self.known:
            self.known |= new
            self.send(signal.SIGSTOP)
            for process in new:
                # The watcher can find a process that has cleared its environment only by group.
                with contextlib.suppress(OSError):
                    if (group := os.getpgid(process.pid)) != os.getpgrp():
                        guard.watch(group)

    def send(self, number: int) -> None:
        for process in list(self.known):
            try:
                process.send_signal(number)
            except psutil.NoSuchProcess:
                self.known.remove(process)
            except psutil.AccessDenied:  # It runs as another user, as under sudo.
                pass

    def _find(self) -> set[psutil.Process]:
        try:
            return set(self._ancestor.children(recursive=True))
        except psutil.NoSuchProcess:
            return set()
