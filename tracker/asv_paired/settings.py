"""What a project can ask of the tracker. The defaults leave its results as asv would store them."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from . import declared
from .cases import Benchmark, Case, Point
from .declared import Throughput as Throughput
from .errors import UserError
from .labels import stable_labels
from .programs import spelled

# The settings that asv.conf.json can give under the key "asv_paired", with their values.
CHOICES: dict[str, tuple[Any, ...]] = {
    "estimator": ("median", "min"),
    "machine_name": ("auto", "host", "hardware"),
    "record_samples": (False, True),
    "affinity_series": (False, True),
    "links": (False, True),
    "strict": (False, True),
    "failure_text": (False, True),
}
LISTS = ("build_variables", "sources", "pytest", "requirements")
COMMANDS = {
    "run": "asv run",
    "history": "asv-paired history",
    "compare": "asv continuous WORKTREE",
    "profile": "asv-paired profile {base} {head} '{pattern}'",
}


class Conditions(NamedTuple):
    """An environment's conditions. A change in `series` starts a new one; `tools` is only shown."""

    series: dict[str, str]  # The names start with BENCH_. Benchmarks see them as variables.
    tools: dict[str, str]
    # What a build is made for, such as a kind of processor. A build for another is not reused.
    target: str = ""


@dataclass(frozen=True)
class Extras:
    """What a project's pages have for one machine and series."""

    pages: Collection[str] = ()  # the pages that have data
    for_templates: Mapping[str, Any] = field(default_factory=dict)
    for_scripts: Mapping[str, Any] = field(default_factory=dict)
    # What is wrong, such as "2 suspect rates", and the page that shows it.
    alarms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Pages:
    """A project's additions to the dashboard."""

    # The folder has templates/, with a file for each page and perhaps extras.html, and static/.
    folder: Path | None = None
    titles: Mapping[str, str] = field(default_factory=dict)
    # Takes a machine's folder, its series (None without asv results), and the list of problems.
    extras: Callable[[Path, Any, list[str]], Extras] = lambda folder, series, problems: Extras()
    # The axes by which the History page filters a case, and the family that the page opens with.
    axes: Callable[[Case], dict[str, str]] = lambda case: case.axes
    first_family: str = ""
    # A Markdown table of further terms, which the pages explain where they occur.
    glossary: Path | None = None


@dataclass(frozen=True)
class Settings:
    """A project's settings and hooks, which tracker/docs/settings.md describes."""

    estimator: str = "median"
    machine_name: str = "auto"
    record_samples: bool = False
    affinity_series: bool = True
    links: bool = True
    strict: bool = False
    failure_text: bool = False
    build_variables: Sequence[str] = ()
    sources: Sequence[str] = ()
    pytest: Sequence[str] | None = None
    requirements: Sequence[str] = ()
    launch_method: str | None = None
    commands: Mapping[str, str] = field(default_factory=dict)
    # Takes the environment and the number of usable cores.
    conditions: Callable[[Any, int], Conditions] = lambda env, cores: Conditions({}, {})
    # These two take the Testbed.
    while_measuring: Callable[[Any], contextlib.AbstractContextManager[Any]] = (
        contextlib.nullcontext
    )
    after_run: Callable[[Any], None] = lambda testbed: None
    throughput: Callable[[Benchmark], Throughput | None] = lambda benchmark: None
    work: Callable[[Benchmark], Sequence[Any] | None] = lambda benchmark: None
    attributes: Callable[[Benchmark], Mapping[str, Any]] = lambda benchmark: {}
    # Takes a benchmark's part of a run's note, and a case's labels.
    was_absent: Callable[[Mapping[str, Any], Point], bool] = lambda note, point: False
    export_columns: Mapping[str, str] = field(default_factory=dict)
    frame_name: Callable[[str], str] = lambda frame: frame
    pages: Pages = field(default_factory=Pages)

    def command(self, name: str) -> str:
        """A command as messages tell the user to type it."""
        return spelled(self.commands.get(name, COMMANDS[name]))

    def throughput_of(self, benchmark: Benchmark) -> Throughput | None:
        """A benchmark's work, from the hook or else from its attributes if they are valid."""
        if found := self.throughput(benchmark):
            return found
        with contextlib.suppress(ValueError):
            return declared.throughput(benchmark)
        return None

    def mistakes(self, benchmarks: Iterable[Benchmark]) -> list[str]:
        """A sentence for each mistake in the benchmarks' attributes."""
        found = []
        for benchmark in benchmarks:
            own = list(declared.other_mistakes(benchmark))
            try:
                _ = self.throughput(benchmark) or declared.throughput(benchmark)
            except ValueError as error:
                own.append(str(error))
            found += [f"In the benchmark {benchmark['name']}, {mistake}." for mistake in own]
        return found

    def refuse_mistakes(self, benchmarks: Iterable[Benchmark]) -> None:
        """Raise before measuring, since a wrong attribute would give a wrong rate or verdict."""
        if found := self.mistakes(benchmarks):
            raise UserError("\n".join(found))

    def describe(self, benchmark: Benchmark) -> dict[str, Any]:
        """An entry of benchmarks.json, as every command sees it."""
        described = {**benchmark, **self.attributes(benchmark)}
        described["params"] = stable_labels(benchmark.get("params", ()))
        described.pop("work_digests", None)
        throughput = self.throughput_of(described)
        if work := self.work(described) or (throughput and list(map(float, throughput.amounts))):
            digests = (hashlib.sha256(repr(x).encode()).hexdigest() for x in work)
            described["work_digests"] = [digest[:8] for digest in digests]
        return described

    def updated(self, given: Any) -> "Settings":
        """Return a copy with the values of "asv_paired" in asv.conf.json, after checking them."""
        if not isinstance(given, dict):
            raise UserError(f'"asv_paired" in asv.conf.json must be an object, not {given!r}.')
        for key, value in given.items():
            if key in CHOICES:
                expected, is_valid = " or ".join(map(repr, CHOICES[key])), value in CHOICES[key]
            elif key in LISTS:
                expected = "a list of strings"
                is_valid = isinstance(value, list) and all(isinstance(x, str) for x in value)
            else:
                known = ", ".join([*CHOICES, *LISTS])
                raise UserError(f'"asv_paired" has no setting {key!r}. It has {known}.')
            if not is_valid:
                raise UserError(f'{key!r} of "asv_paired" must be {expected}, not {value!r}.')
        return dataclasses.replace(self, **given)
