"""What one round of a case tells the next. Each round is a process of its own."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass
class Journal:
    rounds: int = 0
    checked: bool = False
    slow: bool = False
    # Why the commit cannot run it.
    lack: str = ""
    # asv keeps only the last round's failure, so a failure repeats itself.
    failure: str = ""

    @classmethod
    def load(cls, case: str) -> "Journal":
        path = _path(case)
        return cls(**json.loads(path.read_text())) if path and path.exists() else cls()

    def save(self, case: str) -> None:
        if path := _path(case):
            path.write_text(json.dumps(asdict(self)))


def _path(case: str) -> Path | None:
    """The plugin makes the folder for one command. Without it every round stands alone."""
    folder = os.environ.get("BENCH_JOURNAL")
    key = repr([os.environ.get("ASV_COMMIT"), os.environ.get("ASV_ENV_NAME"), case])
    return Path(folder, hashlib.sha256(key.encode()).hexdigest()) if folder else None
