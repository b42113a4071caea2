"""Each case's time against the limits of its device."""

from collections import defaultdict
from typing import Any

from asv_paired.history.series import Series
from asv_paired.store import records

from ..limits import SUSPECT, Limits
from ..rates import work_of


def limits_of(series: Series, problems: list[str]) -> dict[str, Limits]:
    """By device. Probes of the CPU count only where they had the series' threads."""
    probes = defaultdict(list)
    for first, *lines in records.read_all(series.folder, "limits", problems):
        for line in lines:
            threads = series.conditions.get("threads", str(first["threads"]))
            if line["device"] == "gpu" or threads == str(first["threads"]):
                probes[line["device"]].append(line)
    return {device: Limits.best_of(found) for device, found in probes.items()}


def place_cases(series: Series, limits: dict[str, Limits]) -> list[dict[str, Any]]:
    """Each measured case that does work, against the slower of the two limits."""
    cases = []
    for track in series.tracks:
        seconds, case, work = track.latest, track.case, work_of(track.case)
        if isinstance(seconds, float) and work and work["flop"] and case.device in limits:
            arithmetic, memory = limits[case.device].times(work, case.label)
            share = max(arithmetic, memory) / seconds
            cases.append(
                {
                    **work,
                    "track": track,
                    "family": case.family,
                    "device": case.device,
                    "seconds": seconds,
                    "share": share,
                    "bound": "arithmetic" if arithmetic >= memory else "memory",
                    "suspect": share > SUSPECT,
                }
            )
    return cases
