"""What `asv run` selects, launches and prints."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import asv.runner
from asv.benchmarks import Benchmarks
from asv.commands import run as run_command

from ..cases import is_timeraw
from ..measure import stock_script
from .patching import Replacement, replace


@contextlib.contextmanager
def with_our_runner() -> Iterator[None]:
    """asv's processes then await coroutines, and list the attributes that we read."""
    os.environ[stock_script.STOCK_SCRIPT] = asv.runner.BENCHMARK_RUN_SCRIPT
    with replace(asv.runner, "BENCHMARK_RUN_SCRIPT", os.path.abspath(stock_script.__file__)):
        yield


def selecting(
    describe: Callable[[Any], Any],
    choose: Callable[[list[Any], list[str]], Iterable[tuple[str, int]]],
) -> Replacement:
    """choose(benchmarks, the --bench patterns) gives the name and the index of each case.

    asv sees and stores describe(benchmark) in the place of each benchmark.
    """
    stock = Benchmarks.__init__

    def start(self: Any, conf: Any, benchmarks: Any, regex: Any = None) -> None:
        benchmarks, chosen = list(map(describe, benchmarks)), dict[str, list[int]]()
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


def around_each_process(wrapper: Callable[[list[Any], Callable[[], Any]], Any]) -> Replacement:
    """`asv run` gets each sample from wrapper(key, measure). measure() gives a BenchmarkResult."""
    stock = asv.runner._run_benchmark_single_param

    def run(benchmark: Any, spawner: Any, index: int, profile: bool, **options: Any) -> Any:
        # asv cannot profile these, and would store a failure in place of their time.
        if is_timeraw(benchmark["name"]):
            profile = False
        # asv lets a benchmark's own limit beat the one that is typed.
        if timeout := options["extra_params"].get("timeout"):
            benchmark = benchmark | {"timeout": timeout}
        key = [spawner.env.installed_commit_hash, spawner.env.name, benchmark["name"], index]
        measure = functools.partial(stock, benchmark, spawner, index, profile=profile, **options)
        return asv.runner.BenchmarkResult(*wrapper(key, measure))

    return replace(asv.runner, "_run_benchmark_single_param", run)


def around_each_commit(context: Callable[[str, int], Replacement]) -> Replacement:
    """`asv run` measures a build within context(its commit, the number of processes to come)."""
    stock = run_command.run_benchmarks

    def measure(benchmarks: Any, env: Any, **options: Any) -> Any:
        given, processes = options["extra_params"] or {}, 0
        for name, benchmark in benchmarks.items():
            rounds = 1 if options["quick"] else int(given.get("rounds", benchmark.get("rounds", 1)))
            due = sum(x <= rounds for x in options["run_rounds"] or range(1, rounds + 1))
            processes += due * len(benchmarks.benchmark_selection.get(name) or [0])
        with context(options["results"].commit_hash or "", processes):
            return stock(benchmarks, env, **options)

    return replace(run_command, "run_benchmarks", measure)


def tables(table: Callable[[Any, Any, Any], tuple[str, str] | None]) -> Replacement:
    """Print table(benchmark, values, samples) for a finished benchmark, unless that is None."""
    stock = asv.runner.format_benchmark_result

    def describe(results: Any, benchmark: Any) -> Any:
        key = (benchmark["name"], benchmark["params"])
        ours = table(benchmark, results.get_result_value(*key), results.get_result_samples(*key))
        return ours or stock(results, benchmark)

    return replace(asv.runner, "format_benchmark_result", describe)
