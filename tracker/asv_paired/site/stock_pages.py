"""asv's own pages: what they are given to read, and how they come to work offline."""

import json
import math
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..history.series import Series, Track
from ..store.results import ASV_FORMAT, Outcome, kind_of, read

# The files that they load from the network, by npm package. The last holds Bootstrap's icons.
PACKAGES = {
    "jquery@3.3.1": ["dist/jquery.min.js"],
    "flot@0.8.3": [f"jquery.flot{x}.js" for x in ("", ".time", ".selection", ".categories")],
    "stupid-table-plugin@1.1.3": ["stupidtable.min.js"],
    "blueimp-md5@2.19.0": ["js/md5.min.js"],
    "bootstrap@3.1.1": [
        "dist/js/bootstrap.min.js",
        "dist/css/bootstrap.min.css",
        "dist/fonts/glyphicons-halflings-regular.woff",
    ],
}
FILES = [f"{name.partition('@')[0]}/{file}" for name, files in PACKAGES.items() for file in files]
BARS = "grouped_bars.js"
COLUMNS = ["result", "params", "version", "started_at"]


def stage(found: Iterable[Series], benchmarks: Mapping[str, Any], folder: Path) -> None:
    """Lay out results for asv, which would stop at a damaged file, with the levels as values."""
    folder.mkdir()
    (folder / "benchmarks.json").write_text(json.dumps({**benchmarks, "version": ASV_FORMAT}))
    for series in found:
        for place, result in enumerate(series.results):
            machine: dict[str, Any] = result.machine
            target = folder / result.path.parent.name / result.path.name
            if not target.parent.exists():
                target.parent.mkdir()
                (target.parent / "machine.json").write_text(json.dumps(machine | {"version": 1}))
            stored = read(result.path)
            rows = _rows(stored, series.grids, place)
            changed = {"params": machine, "result_columns": COLUMNS, "results": rows}
            target.write_text(json.dumps(stored | changed))


def _rows(stored: Any, grids: Mapping[str, Sequence[Track]], place: int) -> dict[str, list[Any]]:
    rows = {}
    for name in (name for name in stored["results"] if name in grids):
        row = dict(zip(stored["result_columns"], stored["results"][name], strict=False))
        benchmark = grids[name][0].case.benchmark
        if row.get("version") in (benchmark["version"], None):
            levels = [_stored_form(track.outcomes[place]) for track in grids[name]]
            rows[name] = [levels, benchmark["params"], benchmark["version"], row.get("started_at")]
    return rows


def _stored_form(outcome: Outcome) -> float | None:
    if isinstance(outcome, float):
        return outcome
    return None if kind_of(outcome) == "failed" else math.nan


def repair(html: Path) -> None:
    """Give asv's graphs bars that work, and take the cases without a value off its list."""
    shutil.copy(Path(__file__).with_name(BARS), html)
    page = html / "index.html"
    tag = r'<script src="[^"]*orderBars.js"[^>]*>'
    page.write_text(re.sub(tag, f'<script src="{BARS}">', page.read_text("utf-8")), "utf-8")
    for path in html.glob("graphs/**/summary.json"):
        rows = json.loads(path.read_bytes())
        path.write_text(json.dumps([row for row in rows if row["last_value"] is not None]))


def make_offline(html: Path, cache: Path) -> bool:
    """Point the tags at local copies. Return False, and leave them, if npm cannot fetch those."""
    modules = cache / "node_modules"
    if not _is_whole(modules) and shutil.which("npm"):
        _fetch(modules)
    if not _is_whole(modules):
        return False
    for file in FILES:
        (html / "vendor" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(modules / file, html / "vendor" / file)
    local = {_stem(Path(file).name): f"vendor/{file}" for file in FILES}
    remote = r'(src|href)="https://[^"]*/([^"/]+)" integrity="[^"]*" crossorigin="anonymous"'
    page = html / "index.html"
    text = re.sub(remote, lambda x: f'{x[1]}="{local[_stem(x[2])]}"', page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    return True


def move_aside(html: Path) -> None:
    """Our overview takes index.html, and passes links with a fragment on to asv.html."""
    first_tab = '<li id="nav-li-"'
    page = (html / "index.html").read_text("utf-8")
    link = '<li><a href="index.html">Overview</a></li>'
    (html / "asv.html").write_text(page.replace(first_tab, link + first_tab), "utf-8")


def _stem(name: str) -> str:
    return re.sub(r"-[\d.]*\d|\.min", "", name)


def _fetch(modules: Path) -> None:
    """Into a folder of its own first, since two commands may publish at once."""
    modules.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=modules.parent) as folder:
        options = ["--ignore-scripts", "--no-audit", "--fetch-retries=0", "--fetch-timeout=15000"]
        command = ["npm", "install", "--prefix", folder, *options, *PACKAGES]
        if subprocess.run(command, capture_output=True).returncode == 0 and not _is_whole(modules):
            shutil.rmtree(modules, ignore_errors=True)
            with suppress(OSError):
                Path(folder, "node_modules").rename(modules)


def _is_whole(modules: Path) -> bool:
    return all((modules / file).exists() for file in FILES)
