"""Prints each family's time and throughput, from this machine's latest results."""

import argparse
from collections import Counter, defaultdict
from typing import Any

from ..cases import DEFAULT_DEVICE
from ..errors import UserError
from ..history.series import Series, arrange
from ..project import Project
from ..report.run_table import align
from ..report.speeds import speed_of
from ..report.units import format_rate, format_time
from ..settings import Settings
from ..store.results import has_run, kind_of
from .testbed import machine_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", "--machine", help="as asv's")


def run(project: Project, args: Any) -> None:
    project.use_existing_branches()
    store, machine = project.load(), machine_of(project, args.machine)["machine"]
    own = [x for x in arrange(store, project.commits()) if x.machine["machine"] == machine]
    if not own:
        command = project.settings.command("run")
        raise UserError(f"The machine {machine} has no results. `{command}` measures some.")
    print(summary(own[0], project.settings))


def summary(series: Series, settings: Settings) -> str:
    families = defaultdict(list)
    for track in series.tracks:
        if has_run(track.latest):
            device = "" if track.case.device == DEFAULT_DEVICE else f" ({track.case.device})"
            families[track.case.family + device].append(track)
    rows = [["family", "cases", "typical time", "typical throughput", "best throughput", ""]]
    for name, tracks in sorted(families.items()):
        speed, counts = speed_of(tracks, settings), Counter(kind_of(x.latest) for x in tracks)
        is_older = any(x.latest_place != series.on_branch[-1] for x in tracks)
        remarks = [f"{counts['failed']} FAILED"] * bool(counts["failed"])
        remarks += ["from earlier commits"] * is_older
        rates = [[format_rate(y, x.unit) for y in (x.typical, x.best)] for x in speed.rates]
        seconds = "-" if speed.seconds is None else format_time(speed.seconds)
        rows.append(
            [name, str(len(tracks)), seconds, *(rates or [["-", "-"]])[0], ", ".join(remarks)]
        )
        rows += [["", "", "", *more] for more in rates[1:]]
    return (
        f"{series.newest.hash[:8]} on {series.label}\n\n{align(rows, left=1)}\n\n"
        "The typical figure is that of a family's median case."
    )
