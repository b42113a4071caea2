"""The terms that the pages explain, read from the same tables that the docs show."""

import re
from pathlib import Path

OWN = Path(__file__).parents[1] / "glossary.md"


def terms(more: Path | None) -> dict[str, str]:
    texts = (path.read_text("utf-8") for path in (OWN, more) if path)
    rows = (row for text in texts for row in re.findall(r"(?m)^\| (.+?) \| (.+) \|$", text)[1:])
    return {term: meaning.replace("`", "") for term, meaning in rows}
