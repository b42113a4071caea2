"""Prints each family's time and throughput on this machine, and its open regressions."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ..cases import DEFAULT_DEVICE
from ..errors import UserError
from ..history.review import Review
from ..history.series import Series, arrange
from ..project import Project
from ..report.run_table import align
from ..report.speeds import speed_of
from ..report.units import counted, format_rate, format_time
from ..settings import Extras, Settings
from ..site.alarms import open_regressions
from ..site.views import View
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
    if lines := list(_regressions(own[0], Review(project, store.problems))):
        print("\nOpen regressions, the largest first:", *lines, sep="\n  ")


def _regressions(series: Series, review: Review) -> Iterator[str]:
    view = View(series.key, series.label, series, review.changes(series), Extras(), series.label)
    for entry in open_regressions([view]):
        change, first, count = entry.changes[0], entry.members[0], len(entry.members)
        case, speed = first.track.case, first.current_speed
        words = f"{case.label} is" if count == 1 else f"{counted(count)} are"
        words += f"{' up to' * (count > 1)} {1 / speed:.2f} times" if speed else ""
        words += " slower" if case.is_time else " worse"
        words += ", with no change in the code" if change.is_of_surroundings else ""
        words += f" ({'; '.join(entry.differences)})" if entry.differences else ""
        yield f"{series.commits[change.end].hash[:8]}: {words}"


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
