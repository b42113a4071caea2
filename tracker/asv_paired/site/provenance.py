"""The commit and the tools behind each number."""

import hashlib
from collections import defaultdict
from typing import NamedTuple

from ..cases import Case
from ..history.series import Series, Track
from ..report.units import format_value
from ..store import notes
from ..store.results import Result, kind_of

MACHINE_FIELDS = {"cpu": "CPU", "num_cpu": "Cores", "ram": "Memory", "os": "System", "gpu": "GPU"}


class Source(NamedTuple):
    place: int
    tools: dict[str, str]
    tracks: list[Track]


def tools_of(result: Result, case: Case | None = None) -> dict[str, str]:
    """With the machine as it was then. Without a case, those of the result's last run."""
    machine = {y: str(result.machine[x]) for x, y in MACHINE_FIELDS.items() if x in result.machine}
    if machine.get("Memory", "").isdecimal():  # asv's default is a number of bytes.
        machine["Memory"] = format_value(int(machine["Memory"]), "bytes")
    if case:
        tools = dict(notes.surroundings_of(result.runs, case.name, case.point).tools)
    else:
        tools = result.runs[-1]["tools"] if result.runs else {}
    return machine | (tools or {"Python": result.machine.get("python", "not recorded")})


def packages_of(result: Result) -> dict[str, str]:
    """Those of its last run, with the build's digest; or nothing, if that run has stored none."""
    if not result.runs:
        return {}
    run = result.runs[-1]
    others = {"Build configuration": run["build"], "Processor": run["processor"]}
    return {x: y for x, y in (run["packages"] | others).items() if y}


def has_mixed_tools(result: Result) -> bool:
    return any(run["tools"] != result.runs[0]["tools"] for run in result.runs[1:])


def _latest_tools(series: Series, track: Track) -> dict[str, str]:
    result = series.results[track.latest_place or 0]
    return tools_of(result, track.case if has_mixed_tools(result) else None)


def anchor_of(series: Series, track: Track) -> str:
    """Of the block with the case's latest figure. A commit has one for each set of tools."""
    tools = hashlib.sha256(repr(_latest_tools(series, track)).encode()).hexdigest()
    return f"{series.commits[track.latest_place or 0].hash[:8]}-{tools[:6]}"


def sources_of_latest(series: Series) -> list[Source]:
    """The newest first."""
    groups = defaultdict(list)
    for track in series.tracks:
        if (place := track.latest_place) is not None and kind_of(track.latest) != "skipped":
            groups[place, tuple(_latest_tools(series, track).items())].append(track)
    sources = (Source(place, dict(tools), tracks) for (place, tools), tracks in groups.items())
    return sorted(sources, key=lambda source: -source.place)


def changes_of_tools(series: Series) -> list[tuple[int, str, str, str]]:
    """The place, the tool, and its versions before and after; on the branch, the newest first."""
    found, known = [], dict[str, str]()
    for place in series.on_branch:
        tools = packages_of(series.results[place]) | tools_of(series.results[place])
        found += [(place, x, known[x], y) for x, y in tools.items() if known.get(x, y) != y]
        known |= tools
    return found[::-1]
