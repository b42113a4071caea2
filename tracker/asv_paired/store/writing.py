"""How a measuring command writes asv's result files, and our notes beside them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import asv_compat, failures
from ..cases import sign_of
from ..settings import Settings
from ..surroundings import Surroundings
from . import notes, records
from .results import is_damaged


def results_class(
    settings: Settings,
    tools: Mapping[str, Mapping[str, str]],
    is_filtered: bool,
    failures_of: Callable[[Any], Mapping[int, str]],
    surroundings_of: Callable[[], Surroundings] = Surroundings,
) -> type[asv_compat.Results]:
    """`tools` goes by the environment's name. `failures_of` gives a benchmark's, by the index."""

    class Results(asv_compat.Results):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self._notes: dict[str, Any] = {}

        def estimate(self, benchmark: Any, samples: Sequence[float]) -> float | None:
            best = min if sign_of(benchmark) > 0 else max
            return best(samples) if settings.estimator == "min" else None

        def before_loading(self, path: Path) -> None:
            if path.exists() and is_damaged(path):
                asv_compat.warn(f"{path} is cut off or damaged. It is now {_set_aside(path).name}.")

        def added(self, benchmark: Any, result: Any, selected: Sequence[int] | None) -> None:
            name, messages = benchmark["name"], failures_of(benchmark)
            if not settings.failure_text:
                messages = {x: failures.without_text(y) for x, y in messages.items()}
            self._notes[name] = notes.of_benchmark(benchmark, result.result, selected, messages)

        def saved(self, path: Path) -> None:
            surroundings = surroundings_of()
            fields = surroundings._replace(tools=tools.get(self.env_name, {}))._asdict()
            del fields["date"]  # The header has it.
            line = records.header(
                **fields,
                filtered=is_filtered,
                failure_text=settings.failure_text,
                benchmarks=self._notes,
            )
            records.append(notes.path_of(path), [line])

    return Results


def _set_aside(path: Path) -> Path:
    """With its notes, which would otherwise speak for the next result."""
    number = 1
    while (target := path.with_name(f"{path.name}.damaged-{number}")).exists():
        number += 1
    if (old_notes := notes.path_of(path)).exists():
        old_notes.rename(old_notes.with_name(f"{old_notes.name}.damaged-{number}"))
    return path.rename(target)
