"""Writes our pages and their data. It needs Jinja2 and Plotly."""

import hashlib
import json
import math
import shutil
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from benchmarks.report import peer_runs
from benchmarks.report.limits import SUSPECT

from .. import git
from ..cases import points_of
from ..report.units import RATE_UNITS, format_rate, format_time, rate
from ..store import records
from ..store.results import Store
from . import summary
from .series import Series, Track

HERE = Path(__file__).parent
PAGES = {
    "index": "Overview",
    "history": "History",
    "compare": "Compare",
    "roofline": "Roofline",
    "peers": "Peers",
    "pipeline": "Pipeline",
    "provenance": "Provenance",
}


def write(html: Path, store: Store, found: list[Series], commit_url: str) -> None:
    shutil.copytree(HERE / "static", html / "static")
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    (html / "static" / "plotly.min.js").write_bytes(plotly.read_bytes())
    views = [_view(series, store.problems) for series in found]
    for view in views:
        _write_tracks(html / "data" / view["id"], view["series"])
    _write_json(html / "data" / "site.json", _catalog(store, views))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"time": format_time, "log2": math.log2}
    templates.globals |= {
        "pages": PAGES,
        "views": views,
        "problems": list(dict.fromkeys(store.problems)),
        "commit_url": commit_url or git.web_address(),
        "suspect": SUSPECT,
        "format_rate": format_rate,
        "format_value": _format_value,
        "history_of": lambda view, track: _history_link(view["id"], track, store.benchmarks),
    }
    for page in PAGES:
        text = templates.get_template(f"{page}.html").render(page=page)
        (html / f"{page}.html").write_text(text, encoding="utf-8")


def _view(series: Series, problems: list[str]) -> dict[str, Any]:
    limits = summary.limits_of(series, problems)
    cases = summary.roofline(series, limits)
    peers = peer_runs.load(series.folder, series.conditions.get("isa", ""), problems)
    return {
        "id": hashlib.sha256(series.key.encode()).hexdigest()[:8],  # A shared link stays valid.
        "series": series,
        "limits": limits,
        "roofline": cases,
        "families": summary.families(series, cases, peers[0] if peers else None),
        "changes": summary.changes(series),
        "peers": peers,
        "pipelines": [x for x in records.read_all(series.folder, "pipeline", problems) if x[1:]][
            ::-1
        ],
    }


def _catalog(store: Store, views: list[dict[str, Any]]) -> dict[str, Any]:
    """What the scripts need before they fetch a benchmark's tracks."""
    commits = {commit.hash: commit for view in views for commit in view["series"].commits}
    order = {x: place for place, x in enumerate(sorted(commits, key=lambda x: commits[x].place))}
    return {
        "commits": [
            [x, commits[x].date[:10], commits[x].subject, commits[x].on_branch] for x in order
        ],
        "benchmarks": [
            {
                "name": name,
                "axes": benchmark["param_names"],
                "points": points_of(benchmark["params"]),
                "unit": benchmark["unit"],
                "rates": [rate(work, 1) for work in benchmark.get("work", [])],
                "rateUnit": RATE_UNITS[benchmark["work"][0]["unit"]]
                if "work" in benchmark
                else None,
            }
            for name, benchmark in store.benchmarks.items()
        ],
        "series": [
            {
                "id": view["id"],
                "label": view["series"].label,
                "commits": [order[commit.hash] for commit in view["series"].commits],
                "limits": {device: vars(limits) for device, limits in view["limits"].items()},
                "roofline": [_roofline_case(case) for case in view["roofline"]],
                "pipelines": [rounds for _, *rounds in view["pipelines"]],
            }
            for view in views
        ],
    }


def _roofline_case(case: dict[str, Any]) -> dict[str, Any]:
    track = case["track"]
    return {
        **case,
        **track.work,
        "track": track.name,
        "family": track.family,
        "device": track.device,
    }


def _write_tracks(folder: Path, series: Series) -> None:
    """A file for each benchmark: by case, the outcome and the upper quartile at each commit."""
    by_benchmark = defaultdict(list)
    for track in series.tracks:
        values = [float(f"{x:.6g}") if isinstance(x, float) else x for x in track.outcomes]
        by_benchmark[track.benchmark].append([values, track.highs])
    for name, tracks in by_benchmark.items():
        _write_json(folder / f"{name}.json", tracks)


def _write_json(path: Path, data: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data, separators=(",", ":")))


def _format_value(track: Track, value: float) -> str:
    return format_time(value) if track.work else f"{value / 2**20:.0f} MiB"


def _history_link(series: str, track: Track, benchmarks: dict[str, Any]) -> str:
    axes = dict(zip(benchmarks[track.benchmark]["param_names"], track.point, strict=True))
    if track.family == "matmul":
        axes["shape"], axes["layout"] = axes["shape"].split()
    query = {
        "series": series,
        "family": track.family,
        "by.benchmark": track.benchmark.split(".")[-2],
    }
    return f"history.html?{urlencode(query | {f'by.{x}': y for x, y in axes.items()})}"
