"""Links: the paired ratios between two commits, case by case. Each has a file of its own."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ..cases import Point
from . import records, upgrades
from .results import DAMAGE, MODE
from .work import Work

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
    work: Mapping[Identity, str] = field(
        default_factory=dict
    )  # the digests, of those that have one

    @property
    def is_identical(self) -> bool:
        return self.digests[0] == self.digests[1]


def without_mode(environment: str) -> str:
    """A ratio holds for the full and for the paired series of an environment."""
    return re.sub(rf"-{MODE}[^-]*", "", environment)


def save(machine_folder: Path, environment: str, link: Link) -> None:
    fields = {name: value for name, value in vars(link).items() if name not in ("logs", "work")}
    header = records.header(environment=without_mode(environment), **fields)
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    for (name, version, point), logs in link.logs.items():
        line = lines.setdefault((name, version), {"benchmark": name, "version": version})
        line.setdefault("cases", []).append([point, [round(log, 4) for log in logs]])
        if digest := link.work.get((name, version, point)):
            line.setdefault("work", []).append(digest)
    # Runners that work at the same time must not choose the same name.
    path = records.new_path(machine_folder, "links")
    name = f"{path.stem}-{link.base[:8]}-{link.head[:8]}-{secrets.token_hex(2)}"
    records.append(path.with_stem(name), [header, *lines.values()])


def load(
    machine_folder: Path, problems: list[str], work: Work | None = None
) -> dict[str, list[Link]]:
    """By environment, oldest first. Cases whose work has been edited since are left out."""
    found = defaultdict(list)
    for path in sorted((machine_folder / "links").glob("*.jsonl")):
        if lines := records.read(path, problems):
            header, *benchmarks = lines
            try:
                (first, second), logs = header["digests"], dict(_cases(benchmarks, work))
                link = Link(header["base"], header["head"], (first, second), header["source"], logs)
                found[header["environment"]].append(link)
            except DAMAGE as error:
                problems.append(f"{path} is damaged, and is left out ({error!r}). Delete it.")
    return found


def _cases(lines: Sequence[Any], work: Work | None) -> Iterator[tuple[Identity, list[float]]]:
    for line in lines:
        name, version = line["benchmark"], line["version"]
        points = [upgrades.link_point(tuple(point)) for point, _ in line["cases"]]
        digests = zip(map(", ".join, points), line.get("work", ()), strict=False)
        edited = work.edited(name, version, digests) if work else ()
        for point, (_, logs) in zip(points, line["cases"], strict=True):
            if not abs(sum(logs)) < 1e6:
                raise ValueError(logs)
            if not edited or ", ".join(point) not in edited:
                yield (name, version, point), logs
