"""Which work a stored value is of.

An edit can give a case other work, such as another shape, and leave its label and its `version`
as they were. So notes and links have a digest of each case's work, and a value whose digest is not
today's belongs to no series. What was stored without digests has those of `first-work.jsonl`.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ..cases import Benchmark, points_of
from . import records

FILE = "first-work.jsonl"
# By a benchmark's name and version, and then by a case's labels, joined with commas.
Digests: TypeAlias = dict[tuple[str, str], dict[str, str]]


class Work:
    def __init__(self, folder: Path, benchmarks: Iterable[Benchmark], problems: list[str]) -> None:
        self._today = _digests_of(benchmarks)
        lines = records.read(folder / FILE, problems)[1:] if (folder / FILE).exists() else []
        self._first: Digests = {(x["benchmark"], x["version"]): x["cases"] for x in lines}

    def edited(self, name: str, version: str, stored: Iterable[tuple[str, str]]) -> set[str]:
        """The labels of the cases that do other work today. `stored` has labels and digests."""
        if not (today := self._today.get((name, version))):
            return set()
        then = self._first.get((name, version), {}) | dict(stored)
        return {label for label, _ in then.items() - today.items() if label in today}


def record_first(folder: Path, describe: Callable[[Benchmark], Benchmark]) -> None:
    """Once, before a run replaces benchmarks.json, which alone knows the work of older results."""
    if (folder / FILE).exists():
        return
    try:
        listed: dict[str, Any] = json.loads((folder / "benchmarks.json").read_bytes())
    except (OSError, ValueError):
        return
    digests = _digests_of(describe(x) for x in listed.values() if isinstance(x, Mapping))
    if lines := [{"benchmark": x, "version": y, "cases": z} for (x, y), z in digests.items()]:
        records.append(folder / FILE, [records.header(), *lines])


def _digests_of(benchmarks: Iterable[Benchmark]) -> Digests:
    return {
        (x["name"], x["version"]): dict(
            zip(map(", ".join, points_of(x["params"])), x["work_digests"], strict=False)
        )
        for x in benchmarks
        if "work_digests" in x
    }
