"""What asv does not store of a run: why a case has no time, and the tools that were used.

asv writes NaN both for a skip and for a case that was not selected, and keeps no error message.
"""

import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..cases import points_of
from ..report.units import is_measured

SKIPPED, FAILED = "skipped", "failed"


def path_of(result_file: Path) -> Path:
    return result_file.parent / "notes" / f"{result_file.stem}.jsonl"


def of_benchmark(
    benchmark: Mapping[str, Any],
    values: Sequence[float | None],
    selected: Container[int] | None,
    stderr: str,
) -> dict[str, Any]:
    """`cases` has "skipped", or "failed: " and the message, by the case's labels."""
    _, *sections = re.split(r"^For parameters: (.*)$", stderr, flags=re.MULTILINE)
    outputs = {x.replace("'", ""): y for x, y in zip(sections[::2], sections[1::2], strict=True)}
    cases = {}
    for index, (point, value) in enumerate(
        zip(points_of(benchmark["params"]), values, strict=True)
    ):
        if (selected is None or index in selected) and not is_measured(value):
            name = ", ".join(point)
            cases[name] = SKIPPED if value else f"{FAILED}: {_message(outputs.get(name, stderr))}"
    return {"cases": cases, "no_gpu": bool(benchmark.get("absent"))}


def _message(output: str) -> str:
    """The last line of a traceback, or of whatever asv has said."""
    lines = [line for line in output.strip().splitlines() if "(exit status 1)" not in line]
    last = next(filter(str.strip, reversed(lines)), "the commit did not build or install")
    return re.sub(r"^(RuntimeError: (?=\w+: )|[\w.]+\.(?=\w+: ))", "", last.strip())[:500]
