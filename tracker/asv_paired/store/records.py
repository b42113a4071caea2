"""What we store beside asv's results: files of JSON lines, which asv leaves alone."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

FORMAT = 1


def header(**fields: Any) -> dict[str, Any]:
    return {"format": FORMAT, "date": datetime.now(UTC).isoformat(timespec="seconds"), **fields}


def new_path(machine_folder: Path, kind: str) -> Path:
    return machine_folder / kind / f"{datetime.now(UTC):%Y%m%dT%H%M%S}.jsonl"


def append(path: Path, lines: Iterable[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        if file.tell():
            file.seek(-1, 2)
            file.write(b"" if file.read(1) == b"\n" else b"\n")  # after a write that was cut off
        file.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())


def read(path: Path, problems: list[str], keeps_gaps: bool = False) -> list[Any]:
    """The lines that are whole, or none if the first is no header of a known format.

    With `keeps_gaps`, a damaged line gives None, and is for the caller to report.
    """
    lines: list[Any] = []
    for number, text in enumerate(path.read_text("utf-8", "replace").splitlines(), 1):
        try:
            lines += [json.loads(text)] if text.strip() else []
        except ValueError:
            if keeps_gaps:
                lines.append(None)
                continue
            problems.append(
                f"Line {number} of {path} is cut off or damaged, and is left out. Delete that line."
            )
    first = next((line for line in lines if line is not None), header())
    if not (isinstance(first, dict) and first.get("format") == FORMAT):
        problems.append(f"{path} is not in format {FORMAT}, and is left out.")
        return []
    return lines


def read_all(machine_folder: Path, kind: str, problems: list[str]) -> list[list[Any]]:
    """Oldest first."""
    files = (read(path, problems) for path in sorted((machine_folder / kind).glob("*.jsonl")))
    return [lines for lines in files if lines]
