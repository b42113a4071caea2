"""The commit and the tools behind each number."""

import hashlib
from typing import NamedTuple

from ..cases import Case
from ..history.series import Series, Track
from ..report.units import format_value
from ..store import notes
from ..store.results import Result, kind_of

MACHINE_FIELDS = {"cpu": "CPU", "num_cpu": "Cores", "ram": "Memory", "os": "System", "gpu": "GPU"}


class Tools(NamedTuple):
    versions: dict[str, str]  # with the machine as it was then
    is_recorded: bool  # False where a run's note is lost, or asv has stored a result by itself

    @property
    def shown(self) -> dict[str, str]:
        return self.versions if self.is_recorded else self.versions | {"Tools": "not recorded"}


class Source(NamedTuple):
    place: int
    tools: Tools
    tracks: list[Track]


def tools_of(result: Result, case: Case | None = None) -> Tools:
    """Without a case, those of the result's last run."""
    machine = {y: str(result.machine[x]) for x, y in MACHINE_FIELDS.items() if x in result.machine}
    if machine.get("Memory", "").isdecimal():  # asv's default is a number of bytes.
        machine["Memory"] = format_value(int(machine["Memory"]), "bytes")
    if case:
        run = notes.surroundings_of(result.runs, case.name, case.point)
        tools = dict(run.tools) if run.date else None
    else:
        tools = result.runs[-1]["tools"] if result.runs else None
    if tools is None:
        return Tools(machine, is_recorded=False)
    tools = tools or {"Python": result.machine.get("python", "not recorded")}
    return Tools(machine | tools, is_recorded=True)


def packages_of(result: Result) -> dict[str, str]:
    """Those of its last run, with the build's digest; or nothing, if that run has stored none."""
    if not result.runs:
        return {}
    run = result.runs[-1]
    others = {"Build configuration": run["build"], "Processor": run["processor"]}
    return {x: y for x, y in (run["packages"] | others).items() if y}


def has_mixed_tools(result: Result) -> bool:
    """Whether its cases may differ in their tools, or in whether those are recorded."""
    if not result.runs:
        return False
    is_mixed = any(run["tools"] != result.runs[0]["tools"] for run in result.runs[1:])
    noted = {name for run in result.runs for name in run["benchmarks"]}
    return is_mixed or result.has_lost_note or not noted >= result.rows.keys()


def _latest_tools(series: Series, track: Track) -> Tools:
    result = series.results[track.latest_place or 0]
    return tools_of(result, track.case if has_mixed_tools(result) else None)


def anchor_of(series: Series, track: Track) -> str:
    """Of the block with the case's latest figure. A commit has one for each set of tools."""
    tools = hashlib.sha256(repr(_latest_tools(series, track).shown).encode()).hexdigest()
    return f"{series.commits[track.latest_place or 0].hash[:8]}-{tools[:6]}"


def sources_of_latest(series: Series) -> list[Source]:
    """The newest first."""
    sources: dict[tuple[int, tuple[tuple[str, str], ...]], Source] = {}
    for track in series.tracks:
        if (place := track.latest_place) is not None and kind_of(track.latest) != "skipped":
            tools = _latest_tools(series, track)
            key = place, tuple(tools.shown.items())
            sources.setdefault(key, Source(place, tools, [])).tracks.append(track)
    return sorted(sources.values(), key=lambda source: -source.place)


def tool_names(series: Series) -> list[str]:
    """Those of its latest run that has recorded any."""
    return next((list(x.runs[-1]["tools"]) for x in reversed(series.results) if x.runs), [])


def changes_of_tools(series: Series) -> list[tuple[int, str, str, str]]:
    """The place, the tool, and its versions before and after; on the branch, the newest first."""
    found, known = [], dict[str, str]()
    for place in series.on_branch:
        tools = packages_of(series.results[place]) | tools_of(series.results[place]).versions
        found += [(place, x, known[x], y) for x, y in tools.items() if known.get(x, y) != y]
        known |= tools
    return found[::-1]
