"""Puts a new site in the place of the old one. Other files there, such as a CNAME, stay."""

import contextlib
import os
import shutil
from pathlib import Path

from ..errors import UserError

# Lists the files that the last publishing made.
MANIFEST = ".asv-paired-site"
# A site with no manifest has all the files of one of these: asv's own, and ours without results.
SIGNS = (("asv.js", "index.json"), ("static/site.css", "data/site.json", "provenance.html"))


def has_results(html: Path) -> bool:
    return all((html / name).exists() for name in SIGNS[0])


def replace(html: Path, site: Path) -> None:
    new = {path.relative_to(site) for path in site.rglob("*") if path.is_file()}
    old = _files_made(html, new)
    _refuse_collisions(html, new, old)
    html.mkdir(parents=True, exist_ok=True)
    # First, so that a kill leaves nothing of ours unlisted.
    _write_manifest(html, old | new)
    for name in old:
        (html / name).unlink(missing_ok=True)
    for name in new:
        (html / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(site / name, html / name)
    for folder in sorted({x for name in old - new for x in name.parents[:-1]}, reverse=True):
        with contextlib.suppress(OSError):  # It is not empty.
            (html / folder).rmdir()
    _write_manifest(html, new)


def _files_made(html: Path, new: set[Path]) -> set[Path]:
    if (html / MANIFEST).exists():
        listed = map(Path, (html / MANIFEST).read_text("utf-8").split("\n"))
        return {x for x in listed if not x.is_absolute() and ".." not in x.parts and x.parts}
    is_site = any(all((html / name).exists() for name in sign) for sign in SIGNS)
    return new if is_site else set()


def _refuse_collisions(html: Path, new: set[Path], old: set[Path]) -> None:
    if html.exists() and not html.is_dir():
        raise UserError(f"The site cannot go to {html}, which is a file.")
    folders = {folder for name in new for folder in name.parents}
    theirs = [x for x in new - old if os.path.lexists(html / x)]
    theirs += [x for x in folders if (html / x).is_file()]
    if theirs:
        raise UserError(
            f"The site would replace {', '.join(map(str, sorted(theirs)[:5]))} in {html}, "
            "which it did not make. Move that, or choose another html_dir."
        )


def _write_manifest(html: Path, names: set[Path]) -> None:
    (html / MANIFEST).write_text("\n".join(sorted(map(str, names))), "utf-8")
