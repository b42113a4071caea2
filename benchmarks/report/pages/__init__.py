"""The dashboard's Roofline, Peers and Pipeline, and their figures in its overview."""

import re
from pathlib import Path
from typing import Any

from asv_paired.cases import Case
from asv_paired.history.series import Series
from asv_paired.settings import Pages
from asv_paired.site.summary import mean
from asv_paired.store import records

from ..limits import SUSPECT
from ..rates import format_rate
from . import peer_runs, roofline


def _view(series: Series, problems: list[str]) -> dict[str, Any]:
    limits = roofline.limits_of(series, problems)
    cases = roofline.place_cases(series, limits)
    peers = peer_runs.load(series.folder, series.conditions.get("isa", ""), problems)
    pipelines = records.read_all(series.folder, "pipeline", problems)

    def figures_of(family: str, device: str) -> dict[str, Any]:
        own = [x for x in cases if (x["family"], x["device"]) == (family, device)]
        ratios = peers[0].ratios(family) if peers and device == "cpu" else []
        return {
            "share": mean(x["share"] for x in own),
            "suspects": sum(x["suspect"] for x in own),
            "peer": mean(ratios),
            "worst": min(ratios, default=None),
        }

    return {
        "limits": limits,
        "roofline": cases,
        "suspect": SUSPECT,
        "peers": peers,
        "pipelines": [run for run in reversed(pipelines) if run[1:]],
        "figures_of": figures_of,
        "format_rate": format_rate,
    }


def _data(view: dict[str, Any]) -> dict[str, Any]:
    return {
        "limits": {device: vars(limits) for device, limits in view["limits"].items()},
        "roofline": [case | {"track": case["track"].case.label} for case in view["roofline"]],
        "pipelines": [rounds for _, *rounds in view["pipelines"]],
    }


def _axes(case: Case) -> dict[str, str]:
    """A product's shape ends in its layout, which is an axis to a reader."""
    axes: dict[str, str] = {}
    for name, value in case.axes.items():
        parts = re.fullmatch(r"(\S+) ([NT]{2})", value) if name == "shape" else None
        axes |= {"shape": parts[1], "layout": parts[2]} if parts else {name: value}
    return axes


PAGES = Pages(
    folder=Path(__file__).parent,
    titles={"roofline": "Roofline", "peers": "Peers", "pipeline": "Pipeline"},
    view=_view,
    data=_data,
    axes=_axes,
    first_family="matmul",
)
