"""`asv show` and `asv compare`: asv's own, on one result for each commit and environment."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from .. import asv_compat
from ..cases import cases_of, sign_of
from ..errors import UserError
from ..project import Project
from ..selection import select
from ..store.results import Result, Store, without_conditions
from .testbed import machine_of


def show(project: Project, args: Any, stock: Callable[..., Any]) -> Any:
    by_commit = defaultdict(list)
    for result in _selected_results(project.load(), args):
        by_commit[result.commit].append(result)
    shown = [result for results in by_commit.values() for result in _best(results)]

    def choose(benchmarks: list[Any], patterns: list[str]) -> list[tuple[str, int]]:
        cases = cases_of(map(project.settings.describe, benchmarks))
        return [(case.name, case.index) for case in select(cases, patterns)]

    with (
        asv_compat.only_results(x.path for x in shown),
        asv_compat.selecting(choose),
    ):
        return stock()


def compare(project: Project, args: Any, stock: Callable[..., Any]) -> Any:
    results = _selected_results(store := project.load(), args)
    # A commit that the repository has lost can still be named by its hash.
    names = [project.spell(name) for name in (args.revision1, args.revision2)]
    args.revision1, args.revision2 = hashes = [project.repo.commit_of(x) or x for x in names]
    before, after = ([x for x in results if x.commit.startswith(y)] for y in hashes)
    common = {x.series for x in before} & {x.series for x in after}
    if before and after and not common:
        lines = ["No series has both commits."]
        for name, side in zip(names, (before, after), strict=True):
            lines += [f"{name} is in:", *(f"  {result.series}" for result in side)]
        raise UserError("\n".join(lines))
    shown = _best([x for x in before + after if x.series in common or not common])
    machines = {result.machine["machine"] for result in shown}
    if not args.machine and machines:
        here = machine_of(project)["machine"]
        args.machine = machines.pop() if len(machines) == 1 else here if here in machines else None
    gains = {name for name, benchmark in store.benchmarks.items() if sign_of(benchmark) < 0}
    with asv_compat.only_results(x.path for x in shown), asv_compat.higher_is_better_in(gains):
        return stock()


def _selected_results(store: Store, args: Any) -> list[Result]:
    """Apply -E and --machine here: asv matches whole names, and ours include the conditions."""
    results, specifiers = store.results, args.env_spec
    args.env_spec = []
    found = [x for x in results if not specifiers or any(_matches(x, y) for y in specifiers)]
    if results and not found:
        stored = "".join(f"\n  {name}" for name in sorted({x.environment for x in results}))
        raise UserError(f"No result is of {', '.join(specifiers)}. There are:{stored}")
    return [x for x in found if args.machine in (None, x.machine["machine"])]


def _matches(result: Result, specifier: str) -> bool:
    if specifier in (result.environment, without_conditions(result.environment)):
        return True
    tool, _, python = specifier.partition(":")
    if python == "same":
        tool, python = "existing", ""
    is_python = python in ("", result.machine.get("python"))
    is_path = "/" in python and f"py{python.replace('/', '_')}" in result.environment
    return tool in ("", result.environment.partition("-")[0]) and (is_python or is_path)


def _best(results: Sequence[Result]) -> list[Result]:
    """For each machine and environment: full results, or else paired ones, or else quick ones."""
    groups = defaultdict(list)
    for result in results:
        groups[result.machine["machine"], without_conditions(result.environment)].append(result)
    best = {key: min(x.rank for x in group) for key, group in groups.items()}
    return [x for key, group in groups.items() for x in group if x.rank == best[key]]
