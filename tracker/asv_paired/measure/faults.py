"""Slowdowns of a known size, which a calibration plants in a worker."""

from __future__ import annotations

from dataclasses import dataclass

from .batches import Loop, clock


@dataclass(frozen=True)
class Fault:
    """A delay after each batch of calls. A spin in each call would be too coarse for short ones."""

    # Spin for this share of the batch's time.
    share: float = 0
    # The spin starts this many seconds after the first call.
    after: float = 0
    # The first call takes this many seconds more, as with a lazy import.
    first_call: float = 0
    # Each call also adds up this many integers: real work, which meets the machine's noise.
    padding: int = 0
    # Each call, with its padding, is made this many times: a slowdown that is real work too.
    repeats: int = 1

    def planted_in(self, loop: Loop) -> Loop:
        onset: float | None = None

        def wrapper(number: int) -> float:
            nonlocal onset
            start, extra = clock(), 0.0
            if onset is None:
                onset, extra = start + self.after, self.first_call
            seconds = 0.0
            for _ in range(self.repeats):
                seconds += loop(number) + (pad(self.padding * number) if self.padding else 0)
            extra += self.share * seconds if start >= onset else 0
            deadline = clock() + extra
            while clock() < deadline:
                pass
            return seconds + extra

        return wrapper


def pad(count: int) -> float:
    """Add up `count` integers, and return the seconds that it took."""
    start = clock()
    sum(range(count))
    return clock() - start
