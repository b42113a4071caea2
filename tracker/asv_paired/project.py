"""The project that a command works on: asv's configuration, our settings and its repository."""

import functools
import os
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import Any

from . import asv_compat
from .errors import UserError
from .folders import REPORTS
from .git import Commit, Repository
from .settings import Settings
from .store.results import Store, load
from .suite_layout import Layout

# Our own names for commits: the working tree, and the first of "branches".
WORKING_TREE, MAINLINE = "WORKTREE", "MAINLINE"


class Project:
    def __init__(self, conf: Any, settings: Settings) -> None:
        # `hooks` has only the plugin's settings, which a mistake in asv.conf.json cannot spoil.
        self.conf, self.hooks = conf, settings
        self.results = Path(conf.results_dir).absolute()
        self._configured_branches = list(conf.branches)
        self._is_kept_to_pushed = False

    @functools.cached_property
    def settings(self) -> Settings:
        return self.hooks.updated(getattr(self.conf, "asv_paired", {}))

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout.of(self.conf.benchmark_dir, self.settings.pytest)

    @functools.cached_property
    def asv_repo(self) -> Any:
        return asv_compat.open_repository(self.conf)

    @functools.cached_property
    def repo(self) -> Repository:
        return Repository(asv_compat.path_of(self.asv_repo))

    @functools.cached_property
    def branches(self) -> list[str]:
        """The configured branches, or the repository's default branch if none is named."""
        usual = (self.asv_repo.get_branch_name(), "main", "master")
        default = next(filter(self.repo.commit_of, usual), usual[0])
        return [branch or default for branch in self._configured_branches]

    def use_existing_branches(self) -> None:
        """Drop branches that the clone lacks, at which asv would stop, and add the current one."""
        self.conf.branches = self.repo.existing_branches(self.branches)

    def load(self, folder: Path | None = None) -> Store:
        return load(folder or self.results, self.settings)

    @functools.cached_property
    def public(self) -> set[str]:
        """The commits whose text may be published. Any other may lie on a private branch."""
        remotes = "--all" if self.repo.is_mirror() else "--remotes"
        return self.repo.ancestors(*self.repo.existing_branches(self.branches), remotes)

    @functools.cached_property
    def pushed(self) -> set[str]:
        return self.repo.ancestors(*self.repo.pushed(self.branches))

    def keep_to_pushed(self) -> None:
        """Restrict the project to pushed commits, for a site that may be published."""
        repo, named = self.repo, self.repo.existing_branches(self.branches)
        configured = [
            x for x in named if x.removeprefix("origin/") in self.branches or x in self.branches
        ]
        if repo.is_mirror():
            return
        self._is_kept_to_pushed, self.public = True, self.pushed
        self.conf.branches = [
            x for x in named if x in (*configured, "HEAD") or repo.commit_of(f"origin/{x}")
        ] or ["HEAD"]

    def tags(self) -> dict[str, str]:
        return {name: commit for name, commit in self.repo.tags().items() if self.may_show(commit)}

    def may_show(self, commit: str) -> bool:
        """Whether the site may show this commit's results and tags."""
        return not self._is_kept_to_pushed or commit in self.public

    def commits(self, measured: Collection[str] = ()) -> dict[str, Commit]:
        """Like `Repository.all_commits`, but blanks the subjects of private commits."""
        found = self.repo.all_commits(self.repo.existing_branches(self.branches), measured)
        return {x: y if x in self.public else y._replace(subject="") for x, y in found.items()}

    def spell(self, name: str) -> str:
        return self.branches[0] if name == MAINLINE else name

    def resolve(self, name: str) -> str:
        if name == WORKING_TREE:
            if edited := self.repo.edited_submodules():
                raise UserError(
                    f"{WORKING_TREE} cannot hold the uncommitted edits of the submodule "
                    f"{', '.join(edited)}. Commit them there."
                )
            try:
                return self.repo.snapshot(self._paths(self._outputs()))
            except subprocess.CalledProcessError as error:
                raise UserError(f"git cannot record the working tree:\n{error.stderr}") from None
        if commit := self.repo.find_commit(self.spell(name)):
            return commit
        hint = " This clone is shallow: `git fetch --unshallow` gets the rest."
        raise UserError(
            f"There is no commit {self.spell(name)!r}.{hint if self.repo.is_shallow() else ''}"
        )

    def place_in_repository(self, path: str | Path) -> str | None:
        place = Path(os.path.realpath(path))
        top = self.repo.path.resolve()
        return place.relative_to(top).as_posix() if place.is_relative_to(top) else None

    def warn_of_uncommitted_changes(self) -> None:
        if sources := self.settings.sources:
            is_changed = self.repo.has_changes(sources, untracked=True)
        else:
            others = self._paths([*map(str, self.layout.paths), *self._outputs(), "asv.conf.json"])
            is_changed = self.repo.has_changes([".", *(f":!{x}" for x in others)], untracked=False)
        if is_changed:
            asv_compat.warn(
                "The project has uncommitted changes. Only commits are measured: "
                f"`{self.settings.command('compare')}` measures the working tree."
            )

    def _outputs(self) -> list[str]:
        return [self.conf.env_dir, self.conf.results_dir, self.conf.html_dir, str(REPORTS)]

    def _paths(self, paths: list[str]) -> list[str]:
        return [x for x in map(self.place_in_repository, paths) if x and x != "."]
