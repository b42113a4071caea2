"""How asv finds, loads and writes result files."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import asv.results
from asv import util
from asv.benchmarks import Benchmarks

from ..labels import stable_labels
from .environments import Environment
from .patching import Replacement, replace


class Results(asv.results.Results):  # type: ignore[misc]
    """asv's results, made safe against kills and damaged files. Subclasses fill in hooks."""

    machine: dict[str, str] | None = None  # for machine.json

    def estimate(self, benchmark: Any, samples: Sequence[float]) -> float | None:
        """The value to store for these samples, or None to keep asv's median."""
        return None

    def added(self, benchmark: Any, result: Any, selected: Sequence[int] | None) -> None:
        pass

    def saved(self, path: Path) -> None:
        pass

    def before_loading(self, path: Path) -> None:
        pass

    def add_result(
        self, benchmark: Any, result: Any, record_samples: bool = False, **options: Any
    ) -> None:
        super().add_result(benchmark, result, record_samples=True, **options)
        name, selected = benchmark["name"], options.get("selected_idx")
        for index, samples in enumerate(self._samples[name] or ()):
            is_fresh = samples and (selected is None or index in selected)
            if is_fresh and (value := self.estimate(benchmark, samples)) is not None:
                self._results[name][index] = value
        if not record_samples:
            self._samples[name] = None
        self.added(benchmark, result, selected)

    def load_data(self, folder: str) -> None:
        self.before_loading(Path(folder, self._filename))
        super().load_data(folder)
        for name, params in self._benchmark_params.items():
            self._benchmark_params[name] = params and stable_labels(params)

    def save(self, folder: str) -> None:
        """Write a new file and rename it: asv overwrites in place, so a kill loses results."""
        path = Path(folder, self._filename)
        if self.machine:
            util.write_json(str(path.with_name("machine.json")), self.machine, 1)
        with replace(self, "_filename", f"{self._filename}.partial"):
            super().save(folder)
        os.replace(f"{path}.partial", path)
        self.saved(path)


def selecting(choose: Callable[[list[Any], list[str]], Iterable[tuple[str, int]]]) -> Replacement:
    """Make asv select the (name, index) pairs that choose(benchmarks, patterns) returns."""
    stock = Benchmarks.__init__

    def start(self: Any, conf: Any, benchmarks: Any, regex: Any = None) -> None:
        benchmarks, chosen = list(benchmarks), dict[str, list[int]]()
        stock(self, conf, benchmarks)
        for name, index in choose(benchmarks, [regex] if isinstance(regex, str) else regex or []):
            chosen.setdefault(name, []).append(index)
        for benchmark in benchmarks:
            name = benchmark["name"]
            if benchmark["params"]:
                self.benchmark_selection[name] = chosen.get(name, [])
            if name not in chosen:
                self.pop(name, None)

    return replace(Benchmarks, "__init__", start)


def only_results(paths: Iterable[Path]) -> Replacement:
    """Hide all stored results from asv, except those at these paths."""
    stock, visible = asv.results.iter_results_paths, {path.absolute() for path in paths}

    def walk(folder: str) -> Iterator[tuple[str, str, str]]:
        return (x for x in stock(folder) if Path(x[0], x[1]).absolute() in visible)

    return replace(asv.results, "iter_results_paths", walk)


def upgrade_result(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert a result from asv's format 1 to format 2, as `asv update` would."""
    return dict(asv.results.Results.update_to_2(stored), version=2)


def open_results(
    kind: type[Results], env: Environment, machine: Mapping[str, str], commit: str, is_kept: bool
) -> Results:
    """Open a commit's result in `env`. With `is_kept`, start from the stored data."""
    inner = env._env
    fields = {**machine, "python": inner.python, **inner.requirements}
    date = env._repo().get_date(commit) if commit else None
    results = kind(fields, inner.requirements, commit, date, inner.python, env.name, inner.env_vars)
    results.machine = dict(machine)
    if is_kept:
        results.load_data(env.conf.results_dir)
    return results


def save_benchmarks(conf: Any, benchmarks: Iterable[Any]) -> None:
    Benchmarks(conf, benchmarks).save()
