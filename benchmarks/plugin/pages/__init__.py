"""The dashboard's Roofline, Peers and Pipeline, and their figures in its overview."""

import re
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from asv_paired.cases import Case
from asv_paired.history.series import Series
from asv_paired.report.units import counted
from asv_paired.settings import Extras, Pages

from .. import stored
from ..limits import SUSPECT
from ..rates import rate_of
from . import peer_runs, roofline

GLOSSARY = Path(__file__).resolve().parents[3] / "docs/glossary.md"


def _extras(folder: Path, series: Series | None, problems: list[str]) -> Extras:
    devices = roofline.devices_of(series, problems) if series else {}
    cases = roofline.place_cases(series, devices) if series else []
    peers = peer_runs.load(folder, problems)
    isa = series.conditions.get("isa", "") if series else ""
    own_peers = next((x for x in peers if isa in ("", x.isa) and not x.has_edits), None)
    pipelines = stored.pipelines(folder, problems)
    suspects = sum(case["isSuspect"] for case in cases)

    def figures_of(family: str, device: str) -> dict[str, Any]:
        own = [x for x in cases if (x["family"], x["device"]) == (family, device)]
        return {
            "share": geometric_mean(x["limit"] / x["seconds"] for x in own) if own else None,
            "races": own_peers.of_family(family) if own_peers and device == "cpu" else [],
        }

    found = {"roofline": cases, "peers": peers, "pipeline": pipelines}
    return Extras(
        pages=[page for page, data in found.items() if data],
        for_templates={
            "devices": devices,
            "suspect": SUSPECT,
            "peers": sorted(peers, key=lambda table: (table.has_edits, table is not own_peers)),
            "has_peers": bool(own_peers),
            "mean_of": peer_runs.mean_of,
            "figures_of": figures_of,
            "rate_of": rate_of,
        },
        for_scripts={
            "devices": {name: _roofs(device) for name, device in devices.items()},
            "roofline": cases,
            "pipelines": pipelines,
        },
        alarms={counted(suspects, "suspect rate"): "roofline"} if suspects else {},
    )


def _roofs(device: roofline.Device) -> dict[str, Any]:
    one = vars(device.limits(1)) if device.threads > 1 and device.one_thread else None
    return {"whole": vars(device.whole), "oneThread": one}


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
    extras=_extras,
    axes=_axes,
    first_family="matmul",
    glossary=GLOSSARY,
)
