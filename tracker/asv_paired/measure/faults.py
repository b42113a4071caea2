"""Slowdowns of a known size, which a calibration plants in a worker."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from .batches import Loop


@dataclass(frozen=True)
class Fault:
    """The other side of a comparison gets one too, so that both pay for the same wrapper."""

    # Each call is followed by a spin for this share of its time,
    share: float = 0
    # once this many seconds have passed since the first call.
    after: float = 0
    # The first call takes this many seconds more, as with a lazy import.
    first_call: float = 0
    # Each call also adds up this many integers: real work, which meets the machine's noise.
    padding: int = 0

    def in_each_call(self, function: Callable[..., Any]) -> Callable[..., Any]:
        padding, spin_after = self.padding, self._spinner()

        @functools.wraps(function)
        def wrapper(*arguments: Any) -> Any:
            start = perf_counter()
            result = function(*arguments)
            if padding:
                pad(padding)
            spin_after(start, perf_counter())
            return result

        return wrapper

    def in_each_batch(self, loop: Loop) -> Loop:
        """For a benchmark whose calls are made by its own loop, or by an event loop."""
        spin_after = self._spinner()

        def wrapper(number: int) -> float:
            seconds = loop(number)
            start = perf_counter()
            pad(self.padding * number)
            return spin_after(start - seconds, perf_counter()) - start + seconds

        return wrapper

    def _spinner(self) -> Callable[[float, float], float]:
        """It takes the start and the end of a call, spins, and returns the time after that."""
        share, onset = self.share, 0.0

        def spin_after(start: float, now: float) -> float:
            nonlocal onset
            deadline = now + (share * (now - start) if start >= onset else 0)
            if not onset:
                onset = start + self.after
                deadline = (now if self.after else deadline) + self.first_call
            while now < deadline:  # With a share of 0, even one more reading would be a spin.
                now = perf_counter()
            return now

        return spin_after


def pad(count: int) -> None:
    sum(range(count))
