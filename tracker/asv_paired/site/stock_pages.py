"""asv's own pages: what they are given to read, and how they come to work offline."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..store.results import Result, read

# The files that they load from the network, by npm package. The last holds Bootstrap's icons.
PACKAGES = {
    "jquery@3.3.1": ["dist/jquery.min.js"],
    "flot@0.8.3": [f"jquery.flot{x}.js" for x in ("", ".time", ".selection", ".categories")],
    "flot-orderbars@1.0.0": ["js/jquery.flot.orderBars.js"],
    "stupid-table-plugin@1.1.3": ["stupidtable.min.js"],
    "blueimp-md5@2.19.0": ["js/md5.min.js"],
    "bootstrap@3.1.1": [
        "dist/js/bootstrap.min.js",
        "dist/css/bootstrap.min.css",
        "dist/fonts/glyphicons-halflings-regular.woff",
    ],
}
FILES = [f"{name.partition('@')[0]}/{file}" for name, files in PACKAGES.items() for file in files]
_MARKUP = str.maketrans(dict.fromkeys("<>&\"'", "_"))


def stage(results: Iterable[Result], source: Path, folder: Path) -> None:
    """Lay out the sound results for asv, which stops at a damaged one and reads names as HTML."""
    folder.mkdir()
    shutil.copy(source / "benchmarks.json", folder)
    for result in results:
        machine = {
            key: value.translate(_MARKUP) if isinstance(value, str) else value
            for key, value in result.machine.items()
        }
        target = folder / result.path.parent.name / result.path.name
        if not target.parent.exists():
            target.parent.mkdir()
            (target.parent / "machine.json").write_text(json.dumps(machine | {"version": 1}))
        if machine == result.machine and not result.is_outdated:
            target.symlink_to(result.path.resolve())
        else:
            target.write_text(json.dumps(read(result.path) | {"params": machine}))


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
