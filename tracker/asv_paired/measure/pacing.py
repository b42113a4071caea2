"""The pace of a paired run of one case: a short run, or one as long as asv's own measurement."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .worker import Pace

# The length of a run for a case that is still undecided after the first pass.
LATER_RUN_SECONDS = 0.2
# asv_runner's defaults for a `time_` benchmark. It halves the last two where there are several
# rounds.
WARMUP_SECONDS, SAMPLE_SECONDS, REPEAT, MAX_SECONDS = 0.1, 0.01, 10, 20.0


def short_pace(given: Mapping[str, Any], is_later: bool) -> Pace:
    """The pace of a short run. `given` has the attributes from asv's -a."""
    pace = Pace(run_seconds=LATER_RUN_SECONDS) if is_later else Pace()
    if "warmup_time" in given:
        pace = replace(pace, warmup_seconds=max(given["warmup_time"], 0))
    if seconds := given.get("sample_time"):
        max_seconds = max(pace.max_run_seconds, 2 * pace.min_slices * seconds)
        pace = replace(pace, slice_seconds=seconds, max_run_seconds=max_seconds)
    if repeat := given.get("repeat"):
        low, high, seconds = (repeat, repeat, math.inf) if isinstance(repeat, int) else repeat
        pace = replace(pace, run_seconds=seconds, max_run_seconds=math.inf)
        pace = replace(pace, min_slices=low, max_slices=high)
    return pace


def long_pace(pace: Pace, attributes: Mapping[str, Any]) -> Pace:
    """Stretch a pace, so that each worker makes the calls that a process of `asv run` would."""
    warmup = attributes.get("warmup_time", -1)
    repeat, max_seconds = repeat_of(attributes)
    # With a `number`, asv's samples are that many calls each, however short.
    is_by_time = not attributes.get("number")
    seconds = repeat * attributes.get("sample_time", SAMPLE_SECONDS) * is_by_time
    pace = replace(
        pace,
        warmup_seconds=WARMUP_SECONDS if warmup < 0 else warmup or pace.warmup_seconds,
        slice_seconds=max(pace.slice_seconds, seconds / pace.max_slices),
        sample_seconds=seconds,
        min_slices=max(pace.min_slices, repeat),
        max_slices=max(pace.max_slices, repeat),
    )
    # One slice is a whole sample where asv takes only one, so a slow call gets no further slices.
    max_run_seconds = max(pace.max_run_seconds, 2 * (max_seconds if repeat > 1 else seconds))
    return replace(pace, max_run_seconds=max_run_seconds)


def repeat_of(attributes: Mapping[str, Any]) -> tuple[int, float]:
    """The samples of one process of `asv run`, and the seconds after which it takes no more."""
    repeat = attributes.get("repeat", 0)
    if not isinstance(repeat, (int, float)):
        return int(repeat[1]), float(repeat[2])
    if repeat:
        return int(repeat), math.inf
    parts = 2 if attributes.get("rounds", 2) > 1 else 1
    return REPEAT // parts, MAX_SECONDS / parts
