"""Links: the paired ratios between two commits, case by case. Each has a file of its own."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ..cases import Point
from . import records
from .results import DAMAGE, MODE

Identity: TypeAlias = tuple[str, str, Point]

# What made a link.
RUN, GATE = "run", "continuous"


@dataclass
class Link:
    base: str
    head: str
    digests: tuple[str, str]  # of the two builds' contents
    source: str
    # The logarithm of each paired run's ratio. A case that was tried in vain has none.
    logs: Mapping[Identity, Sequence[float]]

    @property
    def is_identical(self) -> bool:
        return self.digests[0] == self.digests[1]


def without_mode(environment: str) -> str:
    """A ratio holds for the full and for the paired series of an environment."""
    return re.sub(rf"-{MODE}[^-]*", "", environment)


def save(machine_folder: Path, environment: str, link: Link) -> None:
    fields = {name: value for name, value in vars(link).items() if name != "logs"}
    header = records.header(environment=without_mode(environment), **fields)
    by_benchmark = defaultdict(list)
    for (name, version, point), logs in link.logs.items():
        by_benchmark[name, version].append([point, [round(log, 4) for log in logs]])
    lines = [{"benchmark": x, "version": y, "cases": z} for (x, y), z in by_benchmark.items()]
    # Runners that work at the same time must not choose the same name.
    path = records.new_path(machine_folder, "links")
    name = f"{path.stem}-{link.base[:8]}-{link.head[:8]}-{secrets.token_hex(2)}"
    records.append(path.with_stem(name), [header, *lines])


def load(machine_folder: Path, problems: list[str]) -> dict[str, list[Link]]:
    """By environment, oldest first."""
    found = defaultdict(list)
    for path in sorted((machine_folder / "links").glob("*.jsonl")):
        if lines := records.read(path, problems):
            header, *benchmarks = lines
            try:
                (first, second), logs = header["digests"], dict(_cases(benchmarks))
                link = Link(header["base"], header["head"], (first, second), header["source"], logs)
                found[header["environment"]].append(link)
            except DAMAGE as error:
                problems.append(f"{path} is damaged, and is left out ({error!r}). Delete it.")
    return found


def _cases(lines: Sequence[Any]) -> Iterator[tuple[Identity, list[float]]]:
    for line in lines:
        for point, logs in line["cases"]:
            if not abs(sum(logs)) < 1e6:
                raise ValueError(logs)
            yield (line["benchmark"], line["version"], tuple(point)), logs
