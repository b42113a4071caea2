"""The samples that one process of `asv run` takes, where asv_runner has no loop for the case."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .batches import Loop, batch_size, clock, warm_up
from .pacing import SAMPLE_SECONDS, WARMUP_SECONDS, repeat_of


def take_samples(
    loop: Loop, attributes: Mapping[str, Any], expected: float | None = None
) -> dict[str, Any]:
    """Sample by asv's `attributes`, and return asv's form. `expected` is as for `warm_up`."""

    def by_the_wall(calls: int) -> float:
        """Time the loop by the wall clock: its own clock may stand still while a call sleeps."""
        start = clock()
        loop(calls)
        return clock() - start

    number, warmup = attributes.get("number", 0), attributes.get("warmup_time", -1)
    if warmup:
        seconds = WARMUP_SECONDS if warmup < 0 else warmup
        call_seconds = warm_up(by_the_wall, seconds, expected, number)
    elif not number:
        call_seconds = loop(1)
    number = number or batch_size(attributes.get("sample_time", SAMPLE_SECONDS), call_seconds)
    repeat, max_seconds = repeat_of(attributes)
    deadline = clock() + max_seconds
    samples = [loop(number) / number]
    while len(samples) < repeat and clock() < deadline:
        samples.append(loop(number) / number)
    return {"samples": samples, "number": number}
