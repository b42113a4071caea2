"""`asv publish` and `asv gh-pages`: asv's pages from the sound results, and ours around them."""

import gc
import importlib.util
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .. import asv_compat
from ..errors import UserError
from ..folders import own_folder
from ..history.review import Review
from ..history.series import Series, arrange
from ..project import Project
from ..site import output, stock_changes, stock_pages
from ..site.throughput import add_throughput_graphs
from ..site.views import View, views_of
from ..store.results import Store, load

COMMIT_PAGE = "history.html?at="


def publish(project: Project, args: Any, stock: Callable[..., Any]) -> None:
    html = Path(args.html_dir or project.conf.html_dir)
    store, found = _arrange(project, html, args.range, pull=not args.no_pull)
    if not found and output.has_results(html):
        raise UserError("\n".join([*store.problems, f"The site in {html} stays as it is."]))
    args.html_dir = args.range = None
    _write(project, html, store, found, stock)


def gh_pages(project: Project, args: Any, stock: Callable[..., Any]) -> None:
    html = Path(project.conf.html_dir)
    store, found = _arrange(project, html, None, pull=True)
    if not found:
        raise UserError("\n".join([*store.problems, "The branch gh-pages stays as it is."]))
    _write(project, html, store, found, stock)


def _arrange(
    project: Project, html: Path, revisions: str | None, pull: bool
) -> tuple[Store, list[Series]]:
    if project.results.resolve().is_relative_to(html.resolve()):
        raise UserError(f"The site cannot go to {html}, which holds the results.")
    gc.disable()  # A long history is millions of lists, which it would search for cycles in vain.
    if pull:
        project.asv_repo.pull()
    project.use_existing_branches()
    store = load(project.results, project.settings.command("run"))
    if revisions:
        try:
            wanted = set(project.repo.first_parents(*shlex.split(revisions), check=True))
        except (subprocess.CalledProcessError, ValueError):
            raise UserError(f"{revisions!r} is no range of commits. The site stays.") from None
        store.results = [result for result in store.results if result.commit in wanted]
        if not store.results:
            raise UserError(f"No commit of {revisions!r} has a result. The site stays.")
    commits = project.repo.all_commits(project.conf.branches, {x.commit for x in store.results})
    return store, arrange(store, commits) if store.benchmarks else []


def _write(
    project: Project, html: Path, store: Store, found: list[Series], stock: Callable[..., Any]
) -> None:
    """The site is made aside, since asv empties its folder first, and may then fail."""
    review = Review(project, store.problems)
    views = views_of(found, project.results, review, project.settings.pages, store.problems)
    commit_url = project.conf.show_commit_url.strip("#") or project.repo.web_address()
    # asv appends a hash to this, and its default leads to a blank page.
    project.conf.show_commit_url = commit_url or (COMMIT_PAGE if _can_write_pages() else "#")
    regressions: list[list[Any]] = []
    with tempfile.TemporaryDirectory(dir=own_folder()) as scratch:
        site, staged = Path(scratch, "html"), Path(scratch, "results")

        def set_changes(benchmarks: Any, graphs: Any, revisions: Mapping[str, int]) -> None:
            regressions.extend(stock_changes.apply(found, review, graphs, revisions))

        def add_ours(benchmarks: Any, graphs: Any, revisions: Mapping[str, int]) -> None:
            asv_compat.save_regressions(project.conf, benchmarks, regressions, revisions)
            add_throughput_graphs(benchmarks, graphs, project.settings.throughput, site)
            stock_pages.repair(site)
            if not stock_pages.make_offline(site, own_folder() / "npm"):
                asv_compat.info("npm could not fetch asv's scripts, so its pages need a network.")
            _add_pages(project, site, store, views, commit_url)
            # The branch gh-pages gets the site alone, and would lose its domain.
            if (html / "CNAME").is_file():
                shutil.copy(html / "CNAME", site)

        if found:
            stock_pages.stage(found, project.results, staged)
            project.conf.results_dir, project.conf.html_dir = str(staged), str(site)
            with asv_compat.around_stock_pages(project.conf, set_changes, add_ours):
                stock()
            (site / "CNAME").unlink(missing_ok=True)
        else:
            site.mkdir()
            _add_pages(project, site, store, views, commit_url)
        output.replace(html, site)
    for problem in dict.fromkeys(store.problems):
        asv_compat.warn(problem)
    asv_compat.info(f"The site is in {html}")


def _can_write_pages() -> bool:
    return all(map(importlib.util.find_spec, ("jinja2", "plotly")))


def _add_pages(
    project: Project, site: Path, store: Store, views: list[View], commit_url: str
) -> None:
    if not _can_write_pages():
        asv_compat.warn("For the overview and its other pages, run: pip install jinja2 plotly")
        return
    from ..site import pages

    if any(view.series for view in views):
        stock_pages.move_aside(site)
    pages.write(site, project, store, views, commit_url)
