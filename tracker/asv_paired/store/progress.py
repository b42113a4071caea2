"""The samples of a command that is under way, so that the same command resumes after a kill."""

import hashlib
import json
import os
import time
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..folders import own_folder
from ..suite_layout import Layout
from . import records

# The machine of last week is not today's.
LIFETIME_SECONDS = 24 * 3600


class Progress:
    """`identity` is what makes two commands the same, beside the suite."""

    def __init__(self, layout: Layout, identity: Any) -> None:
        folder = own_folder() / "progress"
        for old in folder.glob("*.jsonl"):
            if time.time() - old.stat().st_mtime > LIFETIME_SECONDS:
                old.unlink()
        digest = hashlib.sha256(repr([identity, layout, _sources(layout)]).encode())
        self._path = folder / f"{digest.hexdigest()}.jsonl"
        self._earlier: dict[str, deque[Any]] = defaultdict(deque)
        lines = records.read(self._path, [])[1:] if self._path.exists() else []
        for key, value in lines:
            self._earlier[key].append(value)
        self.resumed = len(lines)
        if not lines:
            self.finish()
            records.append(self._path, [records.header()])

    def recall(self, key: Any, measure: Callable[[], Any], keep: Callable[[Any], Any]) -> Any:
        """The interrupted command's next value for the key, or else a new one.

        keep(value) gives what to write down of it, if anything. A benchmark's output is private.
        """
        if earlier := self._earlier[json.dumps(key)]:
            return earlier.popleft()
        if kept := keep(value := measure()):
            records.append(self._path, [[json.dumps(key), kept]])
        return value

    def finish(self) -> None:
        self._path.unlink(missing_ok=True)


def _sources(layout: Layout) -> list[bytes]:
    files = []
    for path in layout.paths:
        files += [path] if path.is_file() else []
        for folder, subfolders, names in os.walk(path):
            # A suite's folder may also hold asv's environments, or the user's.
            is_environment = "pyvenv.cfg" in names or "conda-meta" in subfolders
            subfolders[:] = [x for x in subfolders if not (is_environment or x.startswith("."))]
            files += [Path(folder, name) for name in names if name.endswith(".py")]
    return [file.read_bytes() for file in sorted(files) if file.is_file()]
