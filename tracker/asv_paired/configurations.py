"""The configuration that each of two commits is built with."""

import copy
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import asv_compat, config
from .project import Project
from .surroundings import BUILD_KEYS

# The keys of asv.conf.json that say how a commit is built and installed, and those that say where.
COMMAND_KEYS = (*BUILD_KEYS, "uninstall_command", "project")
MATRIX_KEYS = ("matrix", "include", "exclude", "pythons", "environment_type")
# asv does not make an environment anew when one of these changes.
UNFOLLOWED_KEYS = ("conda_channels", "conda_environment_file")
KEYS = (*COMMAND_KEYS, *MATRIX_KEYS, *UNFOLLOWED_KEYS)


class Configurations:
    """Each side has its own value of a key in which the two commits differ.

    The other keys are today's, as in asv. So old commits still build after the configuration has
    been repaired, and an uncommitted edit holds for both. `path` is the value of --config.
    """

    def __init__(self, project: Project, path: str | None, commits: Sequence[str]) -> None:
        self.project, self.commits = project, commits
        files = [Path(path)] if path else list(map(Path, config.NAMES))
        self.name = next(filter(Path.is_file, files), files[0]).name
        # The file's possible paths in the measured repository. Empty if it lies outside.
        self.places = list(filter(None, map(project.place_in_repository, files)))
        read = project.repo.text_at
        texts = [next(filter(None, (read(x, y) for y in self.places)), "") for x in commits]
        base, head = own = list(map(_parsed, texts))
        self.differing = [x for x in KEYS if base and head and base[x] != head[x]]
        self.sides = [copy.copy(project.conf) for _ in commits]
        for conf, given in zip(self.sides, own, strict=True):
            vars(conf).update({key: given[key] for key in self.differing})
        # A base from before the tracker was set up has no configuration that could be left out.
        self.fallbacks = [
            f"{commit[:8]} has no {self.name} that can be read, so both commits use today's."
            for commit, given in zip(commits, own, strict=True)
            if texts[0] and any(own) and not given
        ]

    @functools.cached_property
    def changed_files(self) -> list[str]:
        listing = self.project.repo.git(
            "diff-tree", "-r", "-z", "--name-only", *self.commits, check=True
        )
        return list(filter(None, listing.split("\0")))


def _parsed(text: str) -> dict[str, Any]:
    """The configuration with asv's defaults, or nothing if the text is none."""
    try:
        return asv_compat.default_configuration() | dict(config.parse(text))
    except (TypeError, ValueError):
        return {}
