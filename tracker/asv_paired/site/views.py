"""The entries of the menu of machines: each series, and each machine that has only other data."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ..cases import Case
from ..history.changes import Change
from ..history.review import Review
from ..history.series import Series, Track
from ..settings import Extras, Pages
from ..store.links import without_mode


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

    @property
    def id(self) -> str:
        """The same at each publishing, so that a shared link stays valid."""
        return hashlib.sha256(self.key.encode()).hexdigest()[:8]

    @property
    def pages(self) -> set[str]:
        """Those that it has data for."""
        found = set(self.extras.pages)
        if self.series:
            found |= {"index", "history", "provenance"}
            found |= {"compare"} if len(self.series.commits) > 1 else set()
        return found

    def link(self, page: str, view: dict[str, Any] | None = None) -> str:
        return f"{page}.html?{urlencode({'series': self.id} | (view or {}))}"


def views_of(
    found: Sequence[Series], results: Path, review: Review, pages: Pages, problems: list[str]
) -> list[View]:
    views = [
        View(
            x.key,
            x.label,
            x,
            review.changes(x),
            pages.extras(x.folder, x, problems),
            "",
            review.muted(x),
        )
        for x in found
    ]
    watched = [view for view in views if view.series and _is_watched(view.series, found)]
    uses = Counter(_machine_of(view) for view in watched)
    for view in watched:
        view.watched_as = _machine_of(view) if uses[_machine_of(view)] == 1 else view.label
    for folder in sorted(set(results.glob("*/")) - {series.folder for series in found}):
        if (extras := pages.extras(folder, None, problems)).pages:
            views.append(View(folder.name, folder.name, None, (), extras))
    return views


def _machine_of(view: View) -> str:
    return view.key.partition("/")[0]


def _is_watched(series: Series, found: Sequence[Series]) -> bool:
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
