"""`asv publish` and `asv gh-pages`: asv's pages, and ours around them."""

import functools
import gc
import importlib.util
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import asv_compat
from ..background import in_background
from ..errors import UserError
from ..folders import own_folder
from ..history.changes import Change
from ..history.review import Review
from ..history.series import Series, arrange
from ..project import Project
from ..site import grid, output, public, stock_changes, stock_pages, stock_text
from ..site.throughput import add_throughput_graphs
from ..site.views import views_of
from ..store.results import Store

COMMIT_PAGE = "history.html?at="


class _OurPages(NamedTuple):
    """What comes back from the process that finds the changes and writes our pages."""

    changes: dict[Any, list[Change]]
    problems: list[str]
    has_overview: bool


def publish(project: Project, args: Any, stock: Callable[..., Any]) -> None:
    html = Path(args.html_dir or project.conf.html_dir)
    store = _load_public(project, html, pull=not args.no_pull, is_sent=False)
    found = _arrange(project, store, args.range)
    args.html_dir = args.range = None
    if found or not output.has_results(html):
        _write(project, html, store, found, stock)
    else:
        raise UserError("\n".join([*store.problems, f"The site in {html} stays as it is."]))


def gh_pages(project: Project, args: Any, stock: Callable[..., Any]) -> None:
    html = Path(project.conf.html_dir)
    store = _load_public(project, html, pull=True, is_sent=True)
    if not (found := _arrange(project, store)):
        raise UserError("\n".join([*store.problems, "The branch gh-pages stays as it is."]))
    _write(project, html, store, found, stock)


def _load_public(project: Project, html: Path, pull: bool, is_sent: bool) -> Store:
    if project.results.resolve().is_relative_to(html.resolve()):
        raise UserError(f"The site cannot go to {html}, which holds the results.")
    gc.disable()  # The collector would scan a long history's millions of lists in vain.
    if pull:
        project.asv_repo.pull()
    project.use_existing_branches()
    store, left_out = public.load_public(project, is_sent)
    if left_out:
        rule = "pushed" if is_sent else "on a configured branch, the checked-out one or a remote"
        message = f"The site leaves out {' and '.join(left_out)}, since it has only what is {rule}."
        if store.results and not store.benchmarks:
            message += " On a pushed commit, `asv run --bench just-discover` lists its suite."
        # An empty site shows this message. Otherwise only the terminal does.
        (asv_compat.warn if store.results and store.benchmarks else store.problems.append)(message)
    return store


def _arrange(project: Project, store: Store, revisions: str | None = None) -> list[Series]:
    if revisions:
        try:
            wanted = set(project.repo.first_parents(*shlex.split(revisions), check=True))
        except (subprocess.CalledProcessError, ValueError):
            raise UserError(f"{revisions!r} is no range of commits. The site stays.") from None
        store.results = [result for result in store.results if result.commit in wanted]
        if not store.results:
            raise UserError(f"No commit of {revisions!r} has a result. The site stays.")
    commits = project.commits({x.commit for x in store.results})
    return arrange(store, commits) if store.benchmarks else []


def _write(
    project: Project, html: Path, store: Store, found: list[Series], stock: Callable[..., Any]
) -> None:
    """Write the site into a temporary folder: asv empties its target first, and may fail."""
    review = Review(project, store.problems)
    commit_url = project.conf.show_commit_url.strip("#") or project.repo.web_address()
    with tempfile.TemporaryDirectory(dir=own_folder()) as scratch:
        ours, site = Path(scratch, "ours"), Path(scratch, "html")

        def write_ours() -> _OurPages:
            views = views_of(found, project.results, review, project.settings.pages, store.problems)
            if not _can_write_pages():
                store.problems.append(
                    "For the overview and its other pages, run: pip install jinja2 plotly"
                )
                return _OurPages(review.known, store.problems, has_overview=False)
            from ..site import pages

            pages.write(ours, project, store, views, commit_url)
            return _OurPages(review.known, store.problems, any(view.series for view in views))

        ours.mkdir()
        if found:
            # asv appends a hash to this, and its default leads to a blank page.
            fallback = COMMIT_PAGE if _can_write_pages() else "#"
            project.conf.show_commit_url = commit_url or fallback
            # This converts the levels to seconds. After the fork, both processes would do that.
            stock_pages.stage(found, store.benchmarks, staged := Path(scratch, "results"))
            project.conf.results_dir = str(staged)
            with in_background(write_ours, (x for y in found for x in y.tracks)) as our_pages:
                _write_stock(project, html, Path(scratch), store, found, review, our_pages, stock)
        else:
            write_ours()
        output.replace(html, site if found else ours)
    for problem in dict.fromkeys(store.problems):
        asv_compat.warn(problem)
    asv_compat.info(f"The site is in {html}")


def _write_stock(
    project: Project,
    html: Path,
    scratch: Path,
    store: Store,
    found: list[Series],
    review: Review,
    our_pages: Callable[[], _OurPages],
    stock: Callable[..., Any],
) -> None:
    """Write asv's pages with our changes, and add ours before `asv gh-pages` commits the site."""
    site = scratch / "html"
    regressions: list[list[Any]] = []
    our_pages = functools.cache(our_pages)

    def set_changes(benchmarks: Any, graphs: Any, revisions: Mapping[str, int]) -> None:
        review.adopt(our_pages().changes, our_pages().problems)
        regressions.extend(stock_changes.apply(found, review, graphs, revisions))

    def add_ours(benchmarks: Any, graphs: Any, revisions: Mapping[str, int]) -> None:
        asv_compat.save_regressions(project.conf, benchmarks, regressions, revisions)
        add_throughput_graphs(benchmarks, graphs, project.settings.throughput_of, site)
        stock_pages.repair(site)
        stock_text.edit_scripts(site, benchmarks, project.settings)
        if not stock_pages.make_offline(site, own_folder() / "npm"):
            asv_compat.info("npm could not fetch asv's scripts, so its pages need a network.")
        if our_pages().has_overview:
            stock_pages.move_aside(site)
        shutil.copytree(scratch / "ours", site, copy_function=os.replace, dirs_exist_ok=True)
        # The branch gh-pages gets the site alone, and would lose its domain.
        if (html / "CNAME").is_file():
            shutil.copy(html / "CNAME", site)

    project.conf.html_dir = str(site)
    with (
        asv_compat.around_stock_pages(project.conf, set_changes, add_ours),
        asv_compat.grid_lines(grid.chained_mean),
        asv_compat.only_tags(project.tags()),
    ):
        stock()
    (site / "CNAME").unlink(missing_ok=True)


def _can_write_pages() -> bool:
    return all(map(importlib.util.find_spec, ("jinja2", "plotly")))
