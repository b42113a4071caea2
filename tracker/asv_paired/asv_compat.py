"""Every use of asv beyond its plugin hooks. tests/benchmarks and tests/gate guard them."""

import functools
import json
import os
import subprocess
import tempfile
import types
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import asv.results
import asv.runner
from asv import commands, config, environment, util
from asv.benchmarks import Benchmarks
from asv.commands import Command
from asv.console import log
from asv.graph import Graph, make_summary_graph
from asv.machine import Machine, MachineCollection
from asv.plugins.git import Git
from asv.repo import get_repo

info: Callable[[str], None] = log.info
warn: Callable[[str], None] = log.warning
flush: Callable[[], None] = log.flush
UserError: type[Exception] = util.UserError
ProcessError: Any = util.ProcessError
BenchmarkResult: Any = asv.runner.BenchmarkResult


def wrap_command(name: str, wrapper: Callable[..., Any]) -> None:
    """Make `asv <name>` call wrapper(run, conf, args), where run(conf, args) is the original."""
    (command,) = (c for c in util.iter_subclasses(Command) if c.__name__.lower() == name)
    command.run_from_conf_args = functools.partial(wrapper, command.run_from_conf_args)


def parse(*arguments: str) -> tuple[Any, Any]:
    """Return the configuration and the arguments, as `asv <arguments>` would have them."""
    log.enable(False)
    return config.Config.load(), commands.make_argparser()[0].parse_args(arguments)


def register_machine(fields: dict[str, str]) -> None:
    """Make this the default machine, and describe it unless the user already has."""
    Machine.hardcoded_machine_name = fields["machine"]
    try:
        MachineCollection.load(fields["machine"])
    except util.UserError:
        MachineCollection.save(fields["machine"], fields)


def uses_existing_environment(specifiers: Sequence[str]) -> bool:
    return any(specifier.startswith("existing") or specifier == ":same" for specifier in specifiers)


def environments(conf: Any, specifiers: Sequence[str]) -> list[Any]:
    """Those that the specifiers select, created if need be."""
    found = list(environment.get_environments(conf, specifiers))
    if not found:
        raise util.UserError("No environment can be made: is virtualenv installed?")
    for env in found:
        env.create()
    return found


def separate_series(conf: Any, variables: dict[str, str]) -> None:
    """Give each value of these a file and a series of its own, in an existing environment too."""
    conf.matrix.setdefault("env_nobuild", {}).update(variables)
    start = environment.ExistingEnvironment.__init__

    def replacement(self: Any, conf: Any, python: str, requirements: Any, tagged: Any) -> None:
        ours = {("nobuild", name): value for name, value in variables.items()}
        start(self, conf, python, requirements, tagged | ours)

    environment.ExistingEnvironment.__init__ = replacement


def python_of(env: Any) -> str:
    return str(env.find_executable("python") if env.can_install_project() else env._executable)


def install(env: Any, requirements: Sequence[str]) -> None:
    """Add packages to an environment, once. They leave its name and its NumPy as they are."""
    record, text = Path(env._path, "further-requirements.txt"), "\n".join(requirements)
    if requirements and not (record.exists() and record.read_text() == text):
        pin = [f"numpy=={version}"] if (version := env.requirements.get("numpy")) else []
        env.run(["-m", "pip", "install", *requirements, *pin])
        record.write_text(text)


def run_script(env: Any, script: Path, *arguments: str) -> str:
    return str(env.run(["-P", str(script), *arguments], dots=False))


def cached_build(conf: Any, env: Any, commit: str, sources: Path) -> Path:
    """The folder with a commit's wheel, in the cache of `asv run`. Raises ProcessError."""
    if folder := env._cache.get_cache_dir(commit):
        return Path(folder)
    folder = env._cache.create_cache_dir(commit)
    get_repo(conf).checkout(str(sources), commit)
    env._set_commit_hash(commit)
    env._set_build_dirs(str(sources), folder)
    for (program, *rest), variables, allowed, cwd in env._interpolate_commands(conf.build_command):
        util.check_output(
            [python_of(env) if program == "python" else program, *rest],
            valid_return_codes=allowed,
            timeout=conf.install_timeout,
            display_error=False,
            env={**os.environ, **env.build_env_vars, **variables},
            cwd=cwd or sources,
            redirect_stderr=True,
        )
    env._cache.finalize_cache_dir(commit)
    return Path(folder)


def discover(
    conf: Any, env: Any, suite: str, variables: dict[str, str], patterns: Sequence[str]
) -> Any:
    """As asv's own discovery, but it installs no commit."""
    with tempfile.NamedTemporaryFile() as listing:
        script = [python_of(env), asv.runner.BENCHMARK_RUN_SCRIPT, "discover"]
        util.check_output([*script, suite, listing.name], env=variables, display_error=False)
        return Benchmarks(conf, json.load(listing), regex=patterns)


def store(
    conf: Any, env: Any, benchmarks: Any, commit: str, measured: Iterable[tuple[str, Any, Any]]
) -> None:
    """Merge (name, BenchmarkResult, selected cases) into a commit's stored result."""
    machine = Machine.load()
    machine.save(conf.results_dir)
    benchmarks.save()
    fields = {**vars(machine), "python": env.python, **env.requirements}
    date = get_repo(conf).get_date(commit)
    results = asv.results.Results(
        fields, env.requirements, commit, date, env.python, env.name, env.env_vars
    )
    results.load_data(conf.results_dir)
    for name, result, selected in measured:
        results.add_result(benchmarks[name], result, record_samples=True, selected_idx=selected)
    results.save(conf.results_dir)


def set_checkout(export: Callable[[str, str, Path], None]) -> None:
    """Check commits out with export(repository, commit, folder).

    asv's way, a clone, lacks the remote's branches where the repository is shallow.
    """
    Git.checkout = lambda self, folder, commit: export(self._path, commit, Path(folder))


def write_atomically() -> None:
    """asv empties a file before it writes it, so a kill would lose a commit's earlier results."""
    write_json = util.write_json

    def replacement(path: str, *arguments: Any, **options: Any) -> None:
        write_json(partial := f"{path}.{os.getpid()}.partial", *arguments, **options)
        os.replace(partial, path)

    util.write_json = replacement


def on_launch(tell: Callable[[int], None]) -> None:
    """Call tell(id) for each process that asv starts. Each leads a process group."""

    def launch(*arguments: Any, **options: Any) -> Any:
        process = subprocess.Popen(*arguments, **options)
        tell(process.pid)
        return process

    util.subprocess = types.SimpleNamespace(**{**vars(subprocess), "Popen": launch})


def around_each_process(wrapper: Callable[[list[Any], Callable[[], list[Any]]], list[Any]]) -> None:
    """`asv run` gets each sample from wrapper(key, measure). measure() gives a BenchmarkResult."""
    run = asv.runner._run_benchmark_single_param

    def replacement(benchmark: Any, spawner: Any, index: int, **options: Any) -> Any:
        key = [spawner.env.installed_commit_hash, spawner.env.name, benchmark["name"], index]
        return BenchmarkResult(*wrapper(key, lambda: run(benchmark, spawner, index, **options)))

    asv.runner._run_benchmark_single_param = replacement


def set_estimator(estimate: Callable[[Sequence[float]], float]) -> None:
    """Store estimate(samples) as a result, in place of the median. The other statistics stay."""
    compute_stats = asv.results.compute_stats

    def replacement(samples: Sequence[float], number: int) -> tuple[float | None, Any]:
        return estimate(samples) if samples else None, compute_stats(samples, number)[1]

    asv.results.compute_stats = replacement


def after_discovery(edit: Callable[[Any, Sequence[str]], None]) -> None:
    """Call edit(benchmarks, the --bench patterns)."""
    stock = Benchmarks.discover

    def replacement(*arguments: Any, regex: Any = None, **options: Any) -> Any:
        benchmarks = stock(*arguments, regex=regex, **options)
        edit(benchmarks, [regex] if isinstance(regex, str) else regex or [])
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
