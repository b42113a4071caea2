"""How a measuring command writes asv's result files, and our notes beside them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import asv_compat
from . import notes, records
from .results import is_damaged


def results_class(
    estimator: str,
    tools: Mapping[str, Mapping[str, str]],
    is_filtered: bool,
    on_save: Callable[[str, str], object] = lambda environment, commit: None,
) -> type[asv_compat.Results]:
    """`tools` goes by the environment's name."""

    class Results(asv_compat.Results):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self._notes: dict[str, Any] = {}

        def estimate(self, samples: Sequence[float]) -> float | None:
            return min(samples) if estimator == "min" else None

        def before_loading(self, path: Path) -> None:
            if path.exists() and is_damaged(path):
                asv_compat.warn(f"{path} is cut off or damaged. It is now {_set_aside(path).name}.")

        def added(self, benchmark: Any, result: Any, selected: Sequence[int] | None) -> None:
            note = notes.of_benchmark(benchmark, result.result, selected, result.stderr or "")
            self._notes[benchmark["name"]] = note

        def saved(self, path: Path) -> None:
            fields = {"tools": tools.get(self.env_name, {}), "filtered": is_filtered}
            records.append(notes.path_of(path), [records.header(**fields, benchmarks=self._notes)])
            on_save(self.env_name, self.commit_hash)

    return Results


def _set_aside(path: Path) -> Path:
    """With its notes, which would otherwise speak for the next result."""
    number = 1
    while (target := path.with_name(f"{path.name}.damaged-{number}")).exists():
        number += 1
    if (old_notes := notes.path_of(path)).exists():
        old_notes.rename(old_notes.with_name(f"{old_notes.name}.damaged-{number}"))
    return path.rename(target)
