"""Writes our pages and their data. It needs Jinja2 and Plotly."""

import hashlib
import json
import math
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from ..cases import Case, cases_of
from ..history.changes import Change
from ..history.detection import CASE_THRESHOLD
from ..history.series import Series, Track
from ..report.units import format_time, format_value
from ..settings import Settings
from ..stats.shifts import SURE
from ..stats.verdicts import HALF_WIDTH
from ..store.results import Store
from . import summary
from .stock_changes import Own, by_track

HERE = Path(__file__).parent
FIRST_PAGES = {"index": "Overview", "history": "History", "compare": "Compare"}
LAST_PAGES = {"provenance": "Provenance"}


def write(
    html: Path,
    store: Store,
    found: Sequence[tuple[Series, Sequence[Change]]],
    settings: Settings,
    project: str,
    commit_url: str,
) -> None:
    extra = settings.pages
    folders = [extra.folder, HERE] if extra.folder else [HERE]
    for folder in folders:
        shutil.copytree(folder / "static", html / "static", dirs_exist_ok=True)
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    (html / "static" / "plotly.min.js").write_bytes(plotly.read_bytes())
    views = []
    for series, changes in found:
        views.append(_view(series, changes) | extra.view(series, store.problems))
        _write_tracks(html / "data" / views[-1]["id"], series, changes)
    _write_json(html / "data" / "site.json", _catalog(store, views, settings))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder / "templates" for folder in folders]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    titles = {**FIRST_PAGES, **extra.titles, **LAST_PAGES}
    templates.filters |= {"time": format_time, "value": format_value, "log2": math.log2}
    templates.globals |= {
        "project": project,
        "pages": titles,
        "plotted": [page for page in titles if (html / "static" / f"{page}.js").exists()],
        "views": views,
        "problems": list(dict.fromkeys(store.problems)),
        "commit_url": commit_url,
        "command": settings.command,
        "history_of": lambda view, track: _history_link(view["id"], track.case, settings),
    }
    for page in titles:
        text = templates.get_template(f"{page}.html").render(page=page)
        (html / f"{page}.html").write_text(text, encoding="utf-8")


def _view(series: Series, changes: Sequence[Change]) -> dict[str, Any]:
    return {
        "id": hashlib.sha256(series.key.encode()).hexdigest()[:8],  # A shared link stays valid.
        "series": series,
        "unlinked": summary.unlinked(series),
        "families": summary.families(series, changes),
        "changes": summary.changes(series, changes),
    }


def _catalog(store: Store, views: list[dict[str, Any]], settings: Settings) -> dict[str, Any]:
    """What the scripts need before they fetch a benchmark's tracks."""
    commits = {commit.hash: commit for view in views for commit in view["series"].commits}
    order = {x: place for place, x in enumerate(sorted(commits, key=lambda x: commits[x].place))}
    grids = defaultdict(list)
    for case in cases_of(store.benchmarks.values()):
        grids[case.name].append(case)
    return {
        "commits": [
            [x, commits[x].date[:10], commits[x].subject, commits[x].on_branch] for x in order
        ],
        "threshold": CASE_THRESHOLD,
        "sureMargins": SURE / HALF_WIDTH,
        "firstFamily": settings.pages.first_family,
        "benchmarks": [_benchmark(cases, settings) for cases in grids.values()],
        "series": [
            {
                "id": view["id"],
                "label": view["series"].label,
                "commits": [order[commit.hash] for commit in view["series"].commits],
                **settings.pages.data(view),
            }
            for view in views
        ],
    }


def _benchmark(cases: list[Case], settings: Settings) -> dict[str, Any]:
    first = cases[0]
    throughput = settings.throughput(first.benchmark)
    return {
        "name": first.name,
        "shortName": first.short_name,
        "file": _file_of(first.name),
        "axes": first.benchmark["param_names"],
        "points": [case.point for case in cases],
        "filters": [_filters(case, settings) for case in cases],
        "unit": first.unit,
        "rates": list(throughput.amounts) if throughput else [],
        "rateUnit": throughput and throughput.unit,
    }


def _filters(case: Case, settings: Settings) -> dict[str, str]:
    axes = settings.pages.axes(case)
    renamed = {"param_benchmark" if x == "benchmark" else x: y for x, y in axes.items()}
    return {"benchmark": case.short_name, **renamed}


def _history_link(series: str, case: Case, settings: Settings) -> str:
    filters = {f"by.{axis}": value for axis, value in _filters(case, settings).items()}
    return f"history.html?{urlencode({'series': series, 'family': case.family} | filters)}"


def _file_of(name: str) -> str:
    """`benchmark_name` may be any text."""
    return re.sub(r"[^A-Za-z0-9_.]", lambda match: f"-{ord(match[0])}-", name)


def _track(track: Track, own: Own) -> dict[str, Any]:
    """All but `changes` have an entry for each commit. A margin is half an interval."""
    fitted = track.fitted
    values = [float(f"{x:.6g}") if isinstance(x, float) else x for x in track.outcomes]
    margins = [x and round(HALF_WIDTH * x, 4) for x in fitted.errors]
    return {
        "outcomes": values,
        "margins": margins,
        "scale": fitted.scale.unit,  # of a margin, where that is no logarithm
        "linked": "".join(["1" if level else "0" for level in fitted.levels]),
        "raw": [x if isinstance(x, float) else None for x in track.raw],
        "highs": track.highs,
        "changes": [
            [x.start, x.end, round(y.size, 4), " ".join(z.reason for z in y.accepted)]
            for x, y in own
        ],
    }


def _write_tracks(folder: Path, series: Series, changes: Sequence[Change]) -> None:
    """A file for each benchmark, with its cases in order."""
    by_benchmark, own = defaultdict(list), by_track(changes)
    for track in series.tracks:
        by_benchmark[track.case.name].append(_track(track, own[track]))
    for name, tracks in by_benchmark.items():
        _write_json(folder / f"{_file_of(name)}.json", tracks)


def _write_json(path: Path, data: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, separators=(",", ":")))
