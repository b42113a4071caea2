"""What a worker is told about the case that it is to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..labels import stable_labels
from .worker import Skipped

# The message of a skip where the build's suite has no case with these labels.
NO_SUCH_CASE = "no such case"


@dataclass(frozen=True)
class AsvSuite:
    folder: str
    # A folder with one module, which has the suite's name and imports the real suite.
    stand_in: str = ""


@dataclass(frozen=True)
class PytestSuite:
    root: str  # where pytest runs
    arguments: tuple[str, ...]
    paths: tuple[str, ...]  # the files and folders among the arguments, made absolute
    addopts: tuple[str, ...] = ()  # what is kept of the project's configured options


@dataclass(frozen=True)
class Request:
    """One case of a suite."""

    suite: AsvSuite | PytestSuite
    name: str  # asv's name, or pytest's node id without the case's own id
    labels: tuple[str, ...]
    places: tuple[int, ...]  # each label's position in its axis when the suite was listed
    attributes: Mapping[str, Any]
    check: bool = False
    # Fall back on `places`, since some labels differ between processes, as a set's or Mock's do.
    may_go_by_place: bool = False

    def index_among(self, params: Sequence[Sequence[str]]) -> int:
        """Find the case by its labels: a build may extend an axis, or a process reorder it."""
        if len(params) != len(self.labels):
            raise Skipped(NO_SUCH_CASE)
        index = 0
        for number, axis in enumerate(stable_labels(params)):
            label, place = self.labels[number], self.places[number]
            if label in axis:
                place = axis.index(label)
            elif not (self.may_go_by_place and place < len(axis)):
                raise Skipped(NO_SUCH_CASE)
            index = index * len(axis) + place
        return index
