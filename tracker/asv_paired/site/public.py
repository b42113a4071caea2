"""The one filter on what a site may hold.

A site that is sent away has only what has been pushed. One that stays in the checkout may also have
the configured branches, and the checked-out one with its uncommitted edits.
"""

from collections.abc import Sequence
from typing import Any

from .. import listings
from ..cases import Benchmark, points_of
from ..project import Project
from ..report.units import counted
from ..store.results import Result, Store, has_run, load


def load_public(project: Project, is_sent: bool) -> tuple[Store, list[str]]:
    """The results that a site may show, and a phrase for each thing that it leaves out."""
    folders, every = listings.suite_folders(project), listings.newest_first(project)
    suite, is_tracked = folders[0], any(folder.tracks_python() for folder in folders)
    if is_sent:
        project.keep_to_pushed()
        trees = {x for y in folders for x in y.folder_trees(y.pushed(project.branches))}
        public = [x for x in every if x.tree and trees.issuperset(x.tree.split())]
    else:
        commits = suite.ancestors(*suite.existing_branches(project.branches), "--remotes")
        public = [x for x in every if not x.checkout or x.checkout in commits]
    # Where git does not have the suite, nothing shows that it is private, nor that it is public.
    usable = [x for x in every if x in public or not (x.tree and is_tracked)]
    if not is_sent and not usable:
        usable = every
    from_pushed = [x for x in usable if not x.commit or project.may_show(x.commit)]
    listing = next(iter(from_pushed + usable), None)
    store = load(project.results, project.settings, listing and listing.path)

    # A commit that the repository has lost is never plotted, and has a message of its own.
    known = project.repo.ancestors("--all")
    unpushed = {
        x.commit for x in store.results if x.commit in known and not project.may_show(x.commit)
    }
    store.results = [x for x in store.results if x.commit not in unpushed]
    listed = store.benchmarks
    store.benchmarks = _entries(store, listing in public, bool(from_pushed)) if listing else {}
    # A benchmark may inherit its source from a class of the project's.
    if listing and listing.commit and listing.commit not in project.public:
        store.benchmarks = {name: x | {"code": ""} for name, x in store.benchmarks.items()}
    # The gate runs a private suite on a public base too, and a message would name its benchmarks.
    for result in store.results:
        result.rows = {x: y for x, y in result.rows.items() if x in store.benchmarks}

    left_out = [counted(len(unpushed), "commit")] if unpushed else []
    is_cut = not from_pushed and listed.keys() != store.benchmarks.keys()
    if store.results and every and (listing != every[0] or is_cut):
        left_out.append("a part of the last run's suite")
    return store, left_out


def _entries(store: Store, is_suite_public: bool, is_build_public: bool) -> dict[str, Any]:
    """Where a listing is not known to be public, the public results must vouch for an entry."""
    return {
        name: {x: y for x, y in entry.items() if x != listings.ORIGIN}
        | ({} if is_suite_public else {"code": ""})
        for name, entry in store.benchmarks.items()
        if (is_suite_public or _has_results(entry, store.results))
        and (is_build_public or _has_run_every_value(entry, store.results))
    }


def _has_results(benchmark: Benchmark, results: Sequence[Result]) -> bool:
    rows = (result.rows.get(benchmark["name"]) for result in results)
    return any(row and row.version in (benchmark["version"], None) for row in rows)


def _has_run_every_value(benchmark: Benchmark, results: Sequence[Result]) -> bool:
    """Of each of its axes."""
    rows = filter(None, (result.rows.get(benchmark["name"]) for result in results))
    points = {
        x for row in rows for x, y in zip(row.points, row.outcomes, strict=True) if has_run(y)
    }
    ran = {value for point in points for value in enumerate(point)}
    return all(ran.issuperset(enumerate(point)) for point in points_of(benchmark["params"]))
