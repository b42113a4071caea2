"""`asv find`: bisects with paired runs, since times taken minutes apart cannot be compared.

It leaves out commits that do not build, and looks into the branch that a merge has brought. It
exits with 1 if it cannot confirm the commit that it names.
"""

import contextlib
import math
import re
import statistics
from collections.abc import Callable, Sequence
from typing import Any

from .. import asv_compat
from ..cases import Case
from ..configurations import Configurations
from ..errors import BuildError, UserError
from ..git import Repository
from ..measure.build_pair import BuildPair
from ..measure.comparison import Rules, compare
from ..measure.imports import Build
from ..measure.suite import Suite
from ..project import Project
from ..selection import select_to_run
from ..stats.verdicts import FASTER, SLOWER
from ..store.results import PAIRED
from .options import warn_of_idle_options
from .sides import Sides
from .testbed import Testbed, open_testbed

# Smaller changes are not worth a search.
FACTOR = 1.03
ROUNDS, BUDGET_SECONDS = 8, 20


class Search:
    def __init__(self, testbed: Testbed, suite: Suite, cases: Sequence[Case]) -> None:
        self._testbed, self._suite, self._cases = testbed, suite, cases
        self._repo, self._sign = testbed.project.repo, -1 if testbed.args.invert else 1

    def compare(self, base: str, head: str, budget: float | None = None) -> BuildPair:
        _, builds = _build(self._testbed, self._suite, base, head)
        pair = BuildPair(self._suite, builds, self._cases)
        compare(pair, Rules(FACTOR, budget, ROUNDS))
        return pair

    def change(self, base: str, head: str) -> float | None:
        """The mean log ratio, positive in the direction sought. None if no case ran on both."""
        try:
            found = [x.estimate for x in self.compare(base, head).trials if x.estimate]
        except BuildError:
            found = []
        if not found:
            return None
        ratio = statistics.geometric_mean(x.ratio for x in found)
        size, word = max(ratio, 1 / ratio), "worse" if ratio > 1 else "better"
        asv_compat.info(f"{base[:8]}..{head[:8]}: {size:.2f} times {word}")
        return self._sign * math.log(ratio)

    def narrow(self, commits: list[str]) -> tuple[str, str]:
        """Bisect to the two adjacent measurable commits with the greatest change."""
        while len(commits) > 2:
            middle = len(commits) // 2
            first = self.change(commits[0], commits[middle])
            second = self.change(commits[middle], commits[-1])
            if first is None or second is None:
                broken = middle if first == second else 0 if first is None else -1
                asv_compat.warn(f"{commits.pop(broken)[:8]} cannot be measured, and is left out.")
            else:
                commits = commits[: middle + 1] if first > second else commits[middle:]
        return commits[0], commits[1]

    def trace(self, commits: list[str]) -> tuple[str, str, Any]:
        """Return the commits around the greatest change, and any trial or group confirming it."""
        base, head = self.narrow(commits)
        last = self.compare(base, head, BUDGET_SECONDS)
        judged: list[Any] = [*last.trials, *last.groups]
        verdict, greatest = (SLOWER, max) if self._sign > 0 else (FASTER, min)
        changed = (x for x in judged if x.verdict == verdict)
        found = greatest(changed, key=lambda x: x.estimate, default=None)
        if found and len(merged := _chain(self._repo, f"{head}^..{head}^2")) > 1:
            with contextlib.suppress(BuildError):
                if (inner := self.trace(merged))[2]:
                    return inner
        return base, head, found


def _build(testbed: Testbed, suite: Suite, *commits: str) -> tuple[Sides, list[Build]]:
    """Build both. Either may fall back to today's configuration, since a head may be a base."""
    sides = Sides(testbed, suite, Configurations(testbed.project, testbed.args.config, commits))
    return sides, [sides.build(side, may_fall_back=True) for side in (0, 1)]


def _chain(repo: Repository, *revisions: str) -> list[str]:
    """A range's commits, oldest first, after the parent that the first is compared with."""
    commits = repo.first_parents(*revisions)[::-1]
    return [*filter(None, [repo.commit_of(f"{commit}^") for commit in commits[:1]]), *commits]


def find(project: Project, args: Any, stock: Callable[..., Any]) -> int:
    project.asv_repo.pull()
    named = re.fullmatch(r"(\S*[^.\s])\.\.([^.\s]\S*)", args.range)
    revisions = ["..".join(map(project.resolve, named.groups()))] if named else args.range.split()
    if len(commits := _chain(project.repo, *revisions)) < 2:
        raise UserError(f"{args.range} has no commit with a parent.")
    warn_of_idle_options("find", {"show_stderr": "`asv continuous` shows a benchmark's output"})
    with open_testbed(project, args, PAIRED) as testbed, testbed.open_suite() as suite:
        try:
            ends = Configurations(project, args.config, (commits[0], commits[-1]))
            last = Sides(testbed, suite, ends).build(1, may_fall_back=True)
            cases = select_to_run(suite.cases(last), [args.bench])
            if not cases:
                raise UserError(f"No case matches {args.bench}.")
            base, head, found = Search(testbed, suite, cases).trace(commits)
            sides, builds = _build(testbed, suite, base, head)
            remarks = [*sides.fallbacks, sides.difference(builds).sentence]
        except BuildError as error:
            raise UserError(f"An end of the range did not build:\n{error}") from None
    noun, title = "improvement" if args.invert else "regression", project.repo.title(head)
    if not found:
        asv_compat.warn(f"No {noun} is confirmed. The search ended at {title}")
        return 1
    asv_compat.info(f"Greatest {noun} found: {title}")
    if getattr(found, "has_ratio", True):
        sign = getattr(found, "members", [found])[0].sign
        ratio = "{:.2f} ({:.2f} to {:.2f})".format(*found.estimate.turned(sign))
        asv_compat.info(f"Its ratio to {base[:8]} is {ratio}")
    else:
        asv_compat.info("It measures {2:g}, and {0} {1:g}".format(base[:8], *found.values))
    for remark in remarks:
        asv_compat.info(remark)
    return 0
