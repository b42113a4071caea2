"""Each case's time against the limits of its device, its threads and its dtype."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from asv_paired.history.series import Series, Track
from asv_paired.site.provenance import anchor_of

from .. import stored
from ..limits import SUSPECT, Limits, is_double
from ..rates import work_of

# For probes that have not timed a call: np.empty(1), and the launch of a kernel.
USUAL_CALL_SECONDS = {"cpu": 0.15e-6, "gpu": 5e-6}


@dataclass
class Device:
    whole: Limits
    threads: int
    one_thread: Limits | None
    call: float
    is_call_measured: bool

    def limits(self, threads: int) -> Limits:
        return self.whole.of_threads(threads, self.threads, self.one_thread)


def devices_of(series: Series, problems: list[str]) -> dict[str, Device]:
    """Probes of the CPU count only where they had the series' threads, or one."""
    runs = stored.probes(series.folder, problems)
    threads = int(series.conditions.get("threads") or (runs[-1][0]["threads"] if runs else 1))
    probes = defaultdict(list)
    for line in (line for _, *lines in runs for line in lines):
        probes[line["device"], line["threads"] if line["device"] == "cpu" else 1].append(line)
    devices = {}
    for name, used in (("cpu", threads), ("gpu", 1)):
        if whole := probes[name, used]:
            one = Limits.best_of(probes[name, 1]) if probes[name, 1] else None
            calls = [line["call"] for line in whole if line["call"]]
            call = min(calls, default=USUAL_CALL_SECONDS[name])
            devices[name] = Device(Limits.best_of(whole), used, one, call, bool(calls))
    return devices


def place_cases(series: Series, devices: dict[str, Device]) -> list[dict[str, Any]]:
    """Each measured case that does arithmetic."""
    placed = (
        _place(series, x, devices[x.case.device]) for x in series.tracks if x.case.device in devices
    )
    return list(filter(None, placed))


def _place(series: Series, track: Track, device: Device) -> dict[str, Any] | None:
    seconds, case, work = track.stored_latest, track.case, work_of(track.case)
    if not (isinstance(seconds, float) and seconds > 0 and work and work["flop"]):
        return None
    # In a program of streams, that axis counts the threads that only queue the work.
    asked = None if work["unit"] == "rounds" else case.axes.get("threads")
    threads = min(int(asked or device.threads), device.threads)
    arithmetic, memory = device.limits(threads).times(work, case.label)
    bounds = {"arithmetic": arithmetic, "memory": memory, "the call": device.call}
    limit = device.call + max(arithmetic, memory)
    return {
        **{key: work[key] for key in ("flop", "read", "written")},
        "benchmark": case.name,
        "index": case.index,
        "label": case.label,
        "family": case.family,
        "device": case.device,
        "commit": series.commits[track.latest_place or 0].hash,
        "anchor": anchor_of(series, track),
        "threads": threads,
        "isDouble": is_double(case.label),
        "seconds": seconds,
        "limit": limit,
        "bound": max(bounds, key=bounds.__getitem__),
        "isSuspect": limit > SUSPECT * seconds,
    }
