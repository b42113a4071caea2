"""The entries of the menu of machines: each series, and each machine that has only other data."""

import bisect
import hashlib
import itertools
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ..cases import Case
from ..git import Commit
from ..history.changes import Change
from ..history.review import Review
from ..history.series import Series, Track
from ..settings import Extras, Pages
from ..store.links import without_mode
from .gaps import Gaps

# A series is retired once it has missed two of its usual turns, in commits that span a month; or
# else very many turns. A nightly runner may be dozens of commits behind, and still be alive.
FEW_TURNS, MISSED_TIME, MANY_TURNS = 2, timedelta(days=30), 100


@dataclass(eq=False)
class View:
    key: str
    label: str
    series: Series | None
    changes: Sequence[Change]
    extras: Extras
    # The overview's headline speaks for these, and calls them by this name.
    watched_as: str = ""
    muted: Collection[Track] = ()
    is_retired: bool = False

    @property
    def id(self) -> str:
        """The same at each publishing, so that a shared link stays valid."""
        return hashlib.sha256(self.key.encode()).hexdigest()[:8]

    @cached_property
    def gaps(self) -> Gaps:
        assert self.series
        return Gaps(self.series)

    @property
    def pages(self) -> set[str]:
        """Those that it has data for."""
        found = set(self.extras.pages)
        if self.series:
            found |= {"index", "results", "history", "provenance"}
            found |= {"compare"} if len(self.series.commits) > 1 else set()
        return found

    def link(self, page: str, view: dict[str, Any] | None = None) -> str:
        return f"{page}.html?{urlencode({'series': self.id} | (view or {}))}"


def views_of(
    found: Sequence[Series], results: Path, review: Review, pages: Pages, problems: list[str]
) -> list[View]:
    views = []
    for one in found:
        changes, extras = review.changes(one), pages.extras(one.folder, one, problems)
        views.append(View(one.key, one.label, one, changes, extras, muted=review.muted(one)))
    best = {view: x for view in views if (x := view.series) and _is_best(x, found)}
    commits = sorted(
        {x.commits[y] for x in best.values() for y in x.on_branch}, key=lambda x: x.place
    )
    for view, series in best.items():
        view.is_retired = _is_retired(series, [x for x in commits if x.on_branch] or commits)
    watched = [view for view in best if not view.is_retired]
    uses = Counter(_machine_of(view) for view in watched)
    for view in watched:
        view.watched_as = _machine_of(view) if uses[_machine_of(view)] == 1 else view.label
    for folder in sorted(set(results.glob("*/")) - {series.folder for series in found}):
        if (extras := pages.extras(folder, None, problems)).pages:
            views.append(View(folder.name, folder.name, None, (), extras))
    return views


def _machine_of(view: View) -> str:
    return view.key.partition("/")[0]


def _is_retired(series: Series, commits: Sequence[Commit]) -> bool:
    """`commits` are those that any series has measured, oldest first."""
    places = [commit.place for commit in commits]
    own = [bisect.bisect(places, series.commits[x].place) for x in series.on_branch]
    turn = statistics.median([y - x for x, y in itertools.pairwise(own)] or [1])
    missed = (len(places) - own[-1]) / max(turn, 1)
    idle = datetime.fromisoformat(commits[-1].date) - datetime.fromisoformat(series.newest.date)
    return missed >= MANY_TURNS or (missed >= FEW_TURNS and idle >= MISSED_TIME)


def _is_best(series: Series, found: Sequence[Series]) -> bool:
    """A quick or a paired series is, until a better one of its environment has caught up."""
    return not any(
        without_mode(other.key) == without_mode(series.key)
        and other.results[-1].rank < series.results[-1].rank
        and other.newest.place >= series.newest.place
        for other in found
    )


def filters_of(case: Case, pages: Pages) -> dict[str, str]:
    """The menus of History that select this case."""
    axes = {"param_benchmark" if x == "benchmark" else x: y for x, y in pages.axes(case).items()}
    return {"benchmark": case.short_name, **axes}
