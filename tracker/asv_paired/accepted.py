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
    return changes(project, base, head)[0]


def changes(project: Project, base: str, head: str) -> tuple[list[Acceptance], list[str]]:
    """What `added` gives, and the patterns whose new entries only replace old ones."""
    old: list[Acceptance] = []
    with contextlib.suppress(UserError):  # The change that repairs the file must be able to pass.
        old = [entry for entry in _read(project, base) if not entry.commit]
    new, found, reworded = [entry for entry in _read(project, head) if not entry.commit], [], []
    for pattern in dict.fromkeys(entry.pattern for entry in new):
        before, after = ([x for x in entries if x.pattern == pattern] for entries in (old, new))
        ratio = allowance(after) / allowance(before)
        reasons = [entry.reason for entry in after if entry not in before]
        if ratio > 1 and not math.isclose(ratio, 1):
            found.append(Acceptance(pattern, ratio, " ".join(reasons or [after[-1].reason])))
        elif reasons:
            reworded.append(pattern)
    return found, sorted(reworded)


def with_hindsight(project: Project, commit: str) -> list[Acceptance]:
    """The entries that name a commit. They are for the dashboard, and the gate ignores them."""
    return [entry for entry in _read(project, commit) if entry.commit]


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
    text = project.repo.text_at(commit, path_in(project)) if commit else ""
    try:
        tables = tomllib.loads(text)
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
