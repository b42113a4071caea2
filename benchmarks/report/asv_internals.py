"""Every use of asv beyond its plugin hooks. tests/benchmarks/test_asv_internals.py guards them."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import asv.results
import asv.runner
from asv import environment, util
from asv.benchmarks import Benchmarks
from asv.commands import Command
from asv.console import log
from asv.graph import Graph, make_summary_graph
from asv.machine import Machine, MachineCollection

info: Callable[[str], None] = log.info
warn: Callable[[str], None] = log.warning
UserError: type[Exception] = util.UserError


def wrap_command(name: str, wrapper: Callable[..., Any]) -> None:
    """Make `asv <name>` call wrapper(run, conf, args), where run(conf, args) is the original."""
    (command,) = (c for c in util.iter_subclasses(Command) if c.__name__.lower() == name)
    command.run_from_conf_args = functools.partial(wrapper, command.run_from_conf_args)


def register_machine(fields: dict[str, str]) -> None:
    """Make this the default machine, and describe it unless the user already has."""
    Machine.hardcoded_machine_name = fields["machine"]
    try:
        MachineCollection.load(fields["machine"])
    except util.UserError:
        MachineCollection.save(fields["machine"], fields)


def uses_existing_environment(specifiers: Sequence[str]) -> bool:
    return any(specifier.startswith("existing") or specifier == ":same" for specifier in specifiers)


def run_in_environment(conf: Any, specifiers: Sequence[str], script: Path, *arguments: str) -> str:
    """Create the first environment if need be, and return what the script prints in it."""
    pythons = [specifier for specifier in specifiers if ":" in specifier]
    for env in environment.get_environments(conf, pythons):
        env.create()
        return str(env.run(["-P", str(script), *arguments], dots=False))
    raise util.UserError("No environment can be made: is virtualenv installed?")


def set_estimator(estimate: Callable[[Sequence[float]], float]) -> None:
    """Store estimate(samples) as a result, in place of the median. The other statistics stay."""
    compute_stats = asv.results.compute_stats

    def replacement(samples: Sequence[float], number: int) -> tuple[float | None, Any]:
        return estimate(samples) if samples else None, compute_stats(samples, number)[1]

    asv.results.compute_stats = replacement


def after_discovery(edit: Callable[[Any, dict[str, list[int]], Sequence[str]], None]) -> None:
    """Call edit(benchmarks, the selected cases of each, the --bench patterns)."""
    discover = Benchmarks.discover

    def replacement(*arguments: Any, regex: Any = None, **options: Any) -> Any:
        benchmarks = discover(*arguments, regex=regex, **options)
        edit(
            benchmarks,
            benchmarks.benchmark_selection,
            [regex] if isinstance(regex, str) else regex or [],
        )
        return benchmarks

    Benchmarks.discover = replacement


def after_saving(
    summarize: Callable[[Any, Any, Any, str], Any], write: Callable[[Path, dict[str, Any]], None]
) -> None:
    """Call summarize(benchmark, values, selected cases, stderr) after each round, and
    write(result file, the last of those for each benchmark) whenever asv saves one."""
    results = asv.results.Results
    add_result, save = results.add_result, results.save

    def adding(self: Any, benchmark: Any, result: Any, **options: Any) -> None:
        add_result(self, benchmark, result, **options)
        summary = summarize(
            benchmark, result.result, options.get("selected_idx"), result.stderr or ""
        )
        vars(self).setdefault("summaries", {})[benchmark["name"]] = summary

    def saving(self: Any, folder: str) -> None:
        save(self, folder)
        if summaries := vars(self).pop("summaries", None):
            write(Path(folder, self._filename), summaries)

    results.add_result, results.save = adding, saving


def set_table(table: Callable[[Any, Any, Any], tuple[str, str] | None]) -> None:
    """Print table(benchmark, values, samples) for a finished benchmark, unless that is None."""
    stock = asv.runner.format_benchmark_result

    def replacement(results: Any, benchmark: Any) -> Any:
        key = (benchmark["name"], benchmark["params"])
        ours = table(benchmark, results.get_result_value(*key), results.get_result_samples(*key))
        return ours or stock(results, benchmark)

    asv.runner.format_benchmark_result = replacement


def save_derived_graphs(
    graphs: Any, name: str, derived: str, convert: Callable[[Any], Any], html_dir: str
) -> None:
    """Write each graph of a benchmark under another name, with each commit's values converted."""
    copies = []
    for graph in graphs.get_graph_group(name):
        data = [
            (x, convert(y), [None] * len(y)) for x, y, _ in graph.get_data() if isinstance(y, list)
        ]
        if data:
            copy = Graph(derived, graph.params)
            # asv would average the data again at each use, which is slow for a long history.
            copy.n_series, copy.scalar_series, copy.get_data = graph.n_series, False, data.copy
            copy.save(html_dir)
            copies.append(copy)
    if copies:
        make_summary_graph(copies).save(html_dir)
