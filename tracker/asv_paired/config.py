"""Where asv.conf.json puts things, for a program that runs without asv."""

import json
from pathlib import Path

DEFAULTS = {"results_dir": "results", "html_dir": "html"}


def configured_path(key: str) -> Path:
    """Like asv, it reads the working directory's file, which may have comments."""
    file = next(filter(Path.exists, map(Path, ("asv.conf.json", "asv.conf.jsonc"))), None)
    text = file.read_text("utf-8") if file else "{}"
    try:
        given = json.loads(text)
    except ValueError:
        import json5  # It comes with asv, and such a program may have neither.

        given = json5.loads(text)
    return Path(given.get(key, DEFAULTS[key]))
