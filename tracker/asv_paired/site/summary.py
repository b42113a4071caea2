"""The figures of the overview and of the roofline."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from benchmarks.report.limits import SUSPECT, Limits
from benchmarks.report.peer_runs import PeerTable

from ..git import Commit
from ..store import records
from ..store.results import kind_of
from .series import Series, Track

MIN_CHANGE = 1.1
LATEST_COMMITS, MAX_GROUPS = 100, 8


@dataclass
class Change:
    track: Track
    earlier: Commit
    before: float
    after: float


def limits_of(series: Series, problems: list[str]) -> dict[str, Limits]:
    """By device. Probes of the CPU count only where they had the series' threads."""
    probes = defaultdict(list)
    for first, *lines in records.read_all(series.folder, "limits", problems):
        for line in lines:
            threads = series.conditions.get("threads", str(first["threads"]))
            if line["device"] == "gpu" or threads == str(first["threads"]):
                probes[line["device"]].append(line)
    return {device: Limits.best_of(found) for device, found in probes.items()}


def roofline(series: Series, limits: dict[str, Limits]) -> list[dict[str, Any]]:
    """Each measured case that does work, against the slower of the two limits."""
    cases = []
    for track in series.tracks:
        seconds, work = track.latest, track.work
        if isinstance(seconds, float) and work and work["flop"] and track.device in limits:
            arithmetic, memory = limits[track.device].times(work, track.name)
            share = max(arithmetic, memory) / seconds
            cases.append(
                {
                    "track": track,
                    "seconds": seconds,
                    "share": share,
                    "bound": "arithmetic" if arithmetic >= memory else "memory",
                    "suspect": share > SUSPECT,
                }
            )
    return cases


def families(
    series: Series, cases: list[dict[str, Any]], peers: PeerTable | None
) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for track in series.tracks:
        groups[track.device, track.family].append(track)
    rows = []
    for (device, family), tracks in sorted(groups.items()):
        counts = Counter(kind_of(track.latest) for track in tracks)
        if device == "gpu" and not (counts["measured"] or counts["failed"]):
            continue
        histories = [
            x.measured for x in tracks if isinstance(x.latest, float) and len(x.measured) > 1
        ]
        mine = [x for x in cases if (x["track"].device, x["track"].family) == (device, family)]
        ratios = peers.ratios(family) if peers and device == "cpu" else []
        rows.append(
            {
                "family": family,
                "device": device,
                "counts": counts,
                "gain": _mean(x[0][1] / x[-1][1] for x in histories),
                "share": _mean(x["share"] for x in mine),
                "suspects": sum(x["suspect"] for x in mine),
                "peer": _mean(ratios),
                "worst": min(ratios, default=None),
            }
        )
    return rows


def changes(series: Series) -> list[dict[str, Any]]:
    """By commit, newest first. A case has changed if it passes the other side's upper quartile."""
    found = defaultdict(list)
    for track in series.tracks:
        for (i, before), (j, after) in itertools.pairwise(track.measured[-LATEST_COMMITS:]):
            quicker, slower = (i, after) if before < after else (j, before)
            if slower > MIN_CHANGE * (track.highs[quicker] or min(before, after)):
                found[j].append(Change(track, series.commits[i], before, after))
    groups = []
    for place in sorted(found, reverse=True)[:MAX_GROUPS]:
        ranked = sorted(found[place], key=lambda x: x.after / x.before)
        commit, earlier = series.commits[place], ranked[0].earlier
        groups.append(
            {
                "commit": commit,
                "earlier": earlier,
                "is_exact": all(x.earlier.hash == commit.parent for x in ranked),
                "regressions": [x for x in reversed(ranked) if x.after > x.before],
                "gains": [x for x in ranked if x.after < x.before],
            }
        )
    return groups


def _mean(values: Iterable[float]) -> float | None:
    found = list(values)
    return geometric_mean(found) if found else None
