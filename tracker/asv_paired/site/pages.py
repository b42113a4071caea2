"""Writes our pages. It needs Jinja2 and Plotly."""

import math
import re
import shutil
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from ..history.series import Track
from ..programs import spelled
from ..project import Project
from ..report.speeds import speed_of
from ..report.units import counted, digits, format_rate, format_time, format_value, listed
from ..store.results import Store
from . import alarms, data, glossary, provenance
from .families import families
from .views import View, filters_of

HERE = Path(__file__).parent
FIRST_PAGES = {
    "index": "Overview",
    "results": "Results",
    "history": "History",
    "compare": "Compare",
}
LAST_PAGES = {"provenance": "Provenance"}
# Years of results on a dozen machines have thousands of changes, and a page should stay under 2 MB.
# So lists end after this many entries, and lead to History. All series share the last two figures.
LIMITS = {"open": 50, "rows": 30, "settled": 20, "cases": 2000}


def write(
    html: Path, project: Project, store: Store, views: Sequence[View], commit_url: str
) -> None:
    """A page without data is left out of the header. Its address then gives the remedy."""
    extra = project.settings.pages
    folders = [extra.folder, HERE] if extra.folder else [HERE]
    for folder in folders:
        shutil.copytree(folder / "static", html / "static", dirs_exist_ok=True)
    plotly = files("plotly") / "package_data" / "plotly.min.js"
    (html / "static" / "plotly.min.js").write_bytes(plotly.read_bytes())
    data.write(html / "data", project, store, views, commit_url)

    def history_of(view: View, track: Track, **more: str) -> str:
        filters = {f"by.{x}": y for x, y in filters_of(track.case, extra).items()}
        return view.link("history", {"family": track.case.family} | filters | more)

    templates = _environment(folders)
    titles = {**FIRST_PAGES, **extra.titles, **LAST_PAGES}
    templates.globals |= {
        "project": project.conf.project,
        "pages": titles,
        "with_data": {"index"}.union(*(view.pages for view in views)),
        "plotted": [page for page in titles if (html / "static" / f"{page}.js").exists()],
        "views": views,
        "limits": _limits(len(views)),
        "problems": [_without_paths(x, project) for x in dict.fromkeys(store.problems)],
        "commit_url": commit_url,
        "command": project.settings.command,
        "history_of": history_of,
        "alarms": alarms,
        "speed_of": lambda tracks: speed_of(tracks, project.settings),
        "terms": glossary.terms(extra.glossary),
        "families": families,
        "provenance": provenance,
    }
    for page in titles:
        text = templates.get_template(f"{page}.html").render(page=page)
        (html / f"{page}.html").write_text(text, encoding="utf-8")


def _limits(series: int) -> dict[str, int]:
    return LIMITS | {x: math.ceil(LIMITS[x] / max(series, 1)) for x in ("settled", "cases")}


def _environment(folders: Sequence[Path]) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder / "templates" for folder in folders]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "time": format_time,
        "rate": format_rate,
        "spelled": spelled,
        "value": format_value,
        "log2": math.log2,
        "digits": digits,
        "counted": counted,
        "listed": lambda words: listed(list(words)),
        "with_code": _with_code,
    }
    return templates


def _without_paths(message: str, project: Project) -> str:
    """The folders above the results may name a user."""
    for folder in (Path.cwd(), project.results.parent):
        message = message.replace(f"{folder}/", "") if folder.name else message
    return message


def _with_code(message: str) -> Markup:
    """Messages are written for the terminal, with commands in backticks."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(spelled(message)))))
