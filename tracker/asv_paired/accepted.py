"""The slowdowns that a project has accepted, in a file that is reviewed with the change."""

import contextlib
import math
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from .cases import Case
from .errors import UserError
from .project import Project
from .selection import select

FILE = "accepted-slowdowns.toml"


class Acceptance(NamedTuple):
    pattern: str
    ratio: float
    reason: str
    commit: str = ""  # names a slowdown that was merged before this entry was written


def path_in(project: Project) -> str:
    """The file's path: beside asv.conf.json, or at the repository's top if that is outside."""
    return str(PurePosixPath(project.place_in_repository(Path()) or ".", FILE))


def added(project: Project, base: str, head: str) -> list[Acceptance]:
    """The slowdowns that `head` accepts beyond `base`. A merged entry excuses no later one."""
    (old, new), found = _before_and_after(project, base, head), []
    for pattern in dict.fromkeys(entry.pattern for entry in new):
        before, after = ([x for x in entries if x.pattern == pattern] for entries in (old, new))
        ratio = allowance(after) / allowance(before)
        if ratio > 1 and not math.isclose(ratio, 1):
            reasons = [entry.reason for entry in after if entry not in before] or [after[-1].reason]
            found.append(Acceptance(pattern, ratio, " ".join(reasons)))
    return found


def reworded(project: Project, base: str, head: str) -> list[str]:
    """The patterns whose new entries only replace old ones, and so allow nothing."""
    old, new = _before_and_after(project, base, head)
    allowing = {entry.pattern for entry in added(project, base, head)}
    return sorted({entry.pattern for entry in new if entry not in old} - allowing)


def with_hindsight(project: Project, commit: str) -> list[Acceptance]:
    """The entries that name a commit. They are for the dashboard, and the gate ignores them."""
    return [entry for entry in _read(project, commit) if entry.commit]


def _before_and_after(
    project: Project, base: str, head: str
) -> tuple[list[Acceptance], list[Acceptance]]:
    old: list[Acceptance] = []
    with contextlib.suppress(UserError):  # The change that repairs the file must be able to pass.
        old = _read(project, base)
    return [x for x in old if not x.commit], [x for x in _read(project, head) if not x.commit]


def allowance(acceptances: Iterable[Acceptance]) -> float:
    return math.prod(acceptance.ratio for acceptance in acceptances)


def by_case(
    acceptances: Sequence[Acceptance], cases: Sequence[Case]
) -> dict[Case, list[Acceptance]]:
    found = defaultdict(list)
    for acceptance in acceptances:
        # The label of a case that has left the suite may be no regular expression.
        with contextlib.suppress(UserError):
            for case in select(cases, [acceptance.pattern]):
                found[case].append(acceptance)
    return dict(found)


def _read(project: Project, commit: str) -> list[Acceptance]:
    text = project.repo.git("cat-file", "blob", f"{commit}:{path_in(project)}") if commit else ""
    try:
        tables = tomllib.loads(text.removeprefix("\ufeff"))
        entries = tables.pop("slowdown", [])
        if tables or not isinstance(entries, list):
            raise ValueError("each entry must start with the line [[slowdown]]")
        return [_checked(entry, number) for number, entry in enumerate(entries, 1)]
    except ValueError as error:
        raise UserError(f"{FILE}, at {commit[:8]}: {error}.") from None


def _checked(entry: Any, number: int) -> Acceptance:
    if not isinstance(entry, dict) or {*entry, "commit"} != set(Acceptance._fields):
        raise ValueError(
            f"entry {number} must have a pattern, a ratio and a reason, and may have a commit"
        )
    pattern, ratio, reason, commit = Acceptance(**entry)
    for name, value in ((x, y) for x, y in entry.items() if x != "ratio"):
        if not (isinstance(value, str) and value.strip()):
            raise ValueError(f"the {name} of entry {number} must be some text, not {value!r}")
    if not (isinstance(ratio, int | float) and 1 < ratio < math.inf):
        raise ValueError(f"the ratio of entry {number} must be a number above 1, not {ratio!r}")
    return Acceptance(pattern, ratio, " ".join(reason.split()), commit)
