"""Puts a new site in the place of the old one. Other files there, such as a CNAME, stay."""

import shutil
from pathlib import Path

from ..errors import UserError

# Lists the entries that the last publishing made.
MANIFEST = ".asv-paired-site"
# A site with no manifest has one of these: it is asv's own, or one without results.
SIGNS = ("asv.js", "static/site.css")


def replace(html: Path, site: Path) -> None:
    if html.exists() and not html.is_dir():
        raise UserError(f"The site cannot go to {html}, which is a file.")
    manifest, names = html / MANIFEST, sorted(entry.name for entry in site.iterdir())
    present = {entry.name for entry in html.iterdir()} if html.exists() else set()
    if manifest.exists():
        ours = present & set(manifest.read_text("utf-8").splitlines())
    else:
        ours = present & set(names) if any((html / x).exists() for x in SIGNS) else set()
    if theirs := sorted(present & set(names) - ours):
        raise UserError(
            f"The site would replace {', '.join(theirs)} in {html}, which it did not make. "
            "Move that, or choose another html_dir."
        )
    html.mkdir(parents=True, exist_ok=True)
    # First, so that a kill leaves nothing of ours unlisted.
    manifest.write_text("\n".join(sorted({*ours, *names})), "utf-8")
    for entry in (html / name for name in ours):
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    for name in names:
        shutil.move(site / name, html / name)
    manifest.write_text("\n".join(names), "utf-8")
