"""The JSON that the pages' scripts fetch: one catalog, and each series' tracks by benchmark."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..cases import Case, is_timeraw
from ..git import Commit
from ..history.changes import Own, by_track
from ..history.series import Series, Track
from ..programs import spelled
from ..project import Project
from ..settings import Settings
from ..stats.shifts import CASE_THRESHOLD, SURE
from ..stats.verdicts import HALF_WIDTH
from ..store.results import Store
from . import gaps
from .alarms import differing_tools, factor_option
from .provenance import Tools, has_mixed_tools, packages_of, tools_of
from .views import View, filters_of


def write(
    folder: Path, project: Project, store: Store, views: Sequence[View], commit_url: str
) -> None:
    measured = {commit.hash for view in views if view.series for commit in view.series.commits}
    settings, branches = project.settings, project.conf.branches
    everything = project.commits(measured)
    merged = set(project.repo.first_parents(branches[0]))
    commits = [commit for commit in everything.values() if commit.hash in measured]
    order = {commit.hash: place for place, commit in enumerate(commits)}
    tagged = ((x, everything[y]) for x, y in project.tags().items() if y in everything)
    catalog = {
        "commits": [
            [x.hash, x.date[:10], x.subject, x.on_branch, x.place, order.get(x.parent)]
            for x in commits
        ],
        "tags": [[name, x.place] for name, x in tagged if x.on_branch or x.hash in measured],
        "mainEnd": max((x.place for x in commits if x.on_branch and x.hash in merged), default=-1),
        "commitUrl": commit_url,
        "commands": {name: settings.command(name) for name in ("history", "profile")}
        | {name: spelled(f"asv {name}") for name in ("continuous", "find", "run")},
        "gaps": {kind: spelled(text) for kind, text in gaps.USUAL.items()},
        "threshold": CASE_THRESHOLD,
        "sureMargins": SURE / HALF_WIDTH,
        "firstFamily": settings.pages.first_family,
        "benchmarks": [_benchmark(cases, settings) for cases in store.grids().values()],
        "series": [_series(view, order, everything) for view in views],
    }
    _write_json(folder / "site.json", catalog)
    for view in views:
        if view.series:
            _write_tracks(folder / view.id, view.series, view)
            _write_packages(folder / f"{view.id}-packages.json", view.series)


def _series(
    view: View, order: Mapping[str, int], everything: Mapping[str, Commit]
) -> dict[str, Any]:
    """The lists have an entry for each of its commits; a number in one is such an entry's place."""
    fields = {"id": view.id, "label": view.label, "commits": [], **view.extras.for_scripts}
    if not (series := view.series):
        return fields
    builds: dict[str, int] = {}
    tools: dict[str, int] = {}
    texts = [json.dumps(_tools(tools_of(result))) for result in series.results]
    by_size = sorted(view.changes, key=lambda change: (change.size > 0, abs(change.size)))
    return fields | {
        "commits": [order[commit.hash] for commit in series.commits],
        "previous": _measured_ancestors(series, everything),
        "builds": [builds.setdefault(node, place) for place, node in enumerate(series.nodes)],
        "toolsAt": [tools.setdefault(text, len(tools)) for text in texts],
        "tools": list(map(json.loads, tools)),
        "families": list(dict.fromkeys(x.case.family for x in series.tracks if x.has_ever_run)),
        "changedFamily": {x.end: x.members[0].track.case.family for x in by_size},
    }


def _tools(tools: Tools) -> dict[str, Any]:
    return {"versions": tools.shown, "isRecorded": tools.is_recorded}


def _measured_ancestors(series: Series, everything: Mapping[str, Commit]) -> list[int | None]:
    """The nearest, along first parents."""
    places = {commit.hash: place for place, commit in enumerate(series.commits)}
    nearest: dict[str, int | None] = {}
    for commit in everything.values():
        nearest[commit.hash] = places.get(commit.hash, nearest.get(commit.parent))
    return [nearest.get(commit.parent) for commit in series.commits]


def _benchmark(cases: list[Case], settings: Settings) -> dict[str, Any]:
    first = cases[0]
    throughput = settings.throughput_of(first.benchmark)
    return {
        "name": first.name,
        "shortName": first.short_name,
        "description": str(first.benchmark.get("description", "")),
        "file": _file_of(first.name),
        "axes": first.benchmark["param_names"],
        "points": [case.point for case in cases],
        "filters": [filters_of(case, settings.pages) for case in cases],
        "pattern": "^" + re.sub(r"\W", ".", first.name) + (r"\(" if first.point else "$"),
        "patterns": [case.pattern for case in cases],
        "hasProfile": first.is_time and not is_timeraw(first.name),
        "unit": first.unit,
        "isTime": first.is_time,
        "sign": first.sign,
        "rates": list(throughput.amounts) if throughput else [],
        "rateUnit": throughput and throughput.unit,
    }


def _file_of(name: str) -> str:
    """`benchmark_name` may be any text."""
    return re.sub(r"[^A-Za-z0-9_.]", lambda match: f"-{ord(match[0])}-", name)


def _track(series: Series, track: Track, own: Own) -> dict[str, Any]:
    """All but `changes` have an entry for each commit. A margin is half an interval."""
    fitted = track.fitted
    values = [float(f"{x:.6g}") if isinstance(x, float) else x for x in track.outcomes]
    inherited = [level.inherited_variance if level else 0 for level in fitted.levels]
    return {
        "outcomes": values,
        "margins": [x and round(HALF_WIDTH * x, 4) for x in fitted.errors],
        # The part of a margin that a commit shares with the others of its reference.
        "shared": [x and round(HALF_WIDTH * math.sqrt(abs(x)), 4) for x in inherited],
        "scale": fitted.scale.unit,  # of a margin, where that is no logarithm
        "linked": "".join(["1" if level else "0" for level in fitted.levels]),
        "hasSpread": fitted.is_spread_measured,
        "raw": [x if isinstance(x, float) else None for x in track.raw],
        "highs": [x if x is not None and math.isfinite(x) else None for x in track.highs],
        "changes": [
            {
                "start": change.start,
                "end": change.end,
                "size": round(member.size, 6),
                "values": [float(f"{x:.6g}") for x in (member.before, member.after)],
                "state": member.state,
                "isCreep": change.is_creep,
                "isOfSurroundings": change.is_of_surroundings,
                "differences": differing_tools(series, change),
                "margin": round(HALF_WIDTH * change.error, 4),
                "factorOption": factor_option(member),
                "reason": " ".join(entry.reason for entry in member.accepted),
            }
            for change, member in own
        ],
    }


def _write_tracks(folder: Path, series: Series, view: View) -> None:
    """A file for each benchmark, with its cases in order."""
    mixed = {place: x for place, x in enumerate(series.results) if has_mixed_tools(x)}
    changes = by_track(view.changes)

    def fields_of(track: Track) -> dict[str, Any]:
        tools = {place: _tools(tools_of(result, track.case)) for place, result in mixed.items()}
        more = {"tools": tools, "isMuted": track in view.muted, "gap": view.gaps.expected(track)}
        return _track(series, track, changes[track]) | more

    for name, tracks in series.grids.items():
        _write_json(folder / f"{_file_of(name)}.json", list(map(fields_of, tracks)))


def _write_packages(path: Path, series: Series) -> None:
    """A file of its own, since it is large and only Compare needs it."""
    distinct: dict[tuple[tuple[str, str], ...], int] = {}
    at = [distinct.setdefault((*packages_of(x).items(),), len(distinct)) for x in series.results]
    _write_json(path, {"at": at, "packages": list(map(dict, distinct))})


def _write_json(path: Path, data: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, separators=(",", ":")))
