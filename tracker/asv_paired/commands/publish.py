"""`asv publish`: asv's pages from the sound results, and ours around them."""

import gc
import importlib.util
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import asv_compat, git
from ..folders import own_folder
from ..site import stock
from ..site.series import arrange
from ..store.results import load


def publish(run: Callable[..., Any], conf: Any, args: Any) -> None:
    results, html = Path(conf.results_dir), Path(args.html_dir or conf.html_dir)
    if results.resolve().is_relative_to(html.resolve()):
        raise asv_compat.UserError(f"Publishing empties {html}, which holds the results.")
    gc.disable()  # A long history is millions of lists, which it would search for cycles in vain.
    conf.branches = git.existing_branches(conf.branches)
    store, commits = load(results), git.all_commits(conf.branches)
    if args.range:
        wanted = set(git.git("rev-list", "--first-parent", *args.range.split()).split())
        store.results = [result for result in store.results if result.commit in wanted]
    found = arrange(store, commits) if store.benchmarks else []
    if found:
        with tempfile.TemporaryDirectory(prefix="kernelops-results-") as staged:
            stock.stage((x for series in found for x in series.results), results, Path(staged))
            conf.results_dir = staged
            run(conf, args)
        if not stock.make_offline(html, own_folder() / "npm"):
            asv_compat.info("npm could not fetch asv's scripts, so asv's pages need a network.")
    else:
        shutil.rmtree(html, ignore_errors=True)
        html.mkdir(parents=True)
    if all(map(importlib.util.find_spec, ("jinja2", "plotly"))):
        from ..site import pages

        if found:
            stock.move_aside(html)
        pages.write(html, store, found, conf.show_commit_url.strip("#"))
    else:
        asv_compat.warn("For the overview and its other pages, run: pip install jinja2 plotly")
    for problem in dict.fromkeys(store.problems):
        asv_compat.warn(problem)
