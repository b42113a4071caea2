"""asv's repository, for any name of a ref and for a shallow clone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asv.plugins.git import Git
from asv.repo import get_repo

from ..errors import UserError
from ..git import Repository
from .patching import Replacement, replace


class _Git(Git):  # type: ignore[misc]
    dvcs = "git for asv-paired"

    def get_tags(self) -> dict[str, str]:
        return Repository(path_of(self)).tags()

    def get_branch_commits(self, branch: str | None) -> list[str]:
        return Repository(path_of(self)).first_parents(self.get_branch_name(branch))

    def _run_git(self, args: list[str], cwd: Any = True, **options: Any) -> Any:
        """Spare a checkout its calls of `git submodule`, each of which is a long shell script."""
        if args[:3:2] == ["-c", "submodule"] and not Path(cwd, ".gitmodules").exists():
            return ""
        if args[:3] == ["clone", "--shared", "--recursive"]:  # The checkout fetches them anyway.
            args = [*args[:2], *args[3:]]
        return super()._run_git(args, cwd, **options)

    def checkout(self, path: str, commit_hash: str) -> None:
        # A clone of a shallow repository shares no objects, and has only its local branches.
        if Repository(path_of(self)).is_shallow():
            clone = Repository(Path(path))
            clone.path.mkdir(parents=True, exist_ok=True)
            clone.git("init", "--quiet")
            url = Repository(path_of(self)).git("remote", "get-url", "origin") or self._path
            clone.git("config", "remote.origin.url", url)  # for the relative URLs of submodules
            clone.git("fetch", "--force", "--tags", "--update-shallow", self._path, commit_hash)
        super().checkout(path, commit_hash)


def only_tags(tags: Mapping[str, str]) -> Replacement:
    return replace(_Git, "get_tags", lambda self: dict(tags))


def open_repository(conf: Any) -> Any:
    """Open the repository as a `_Git`, and make asv's own commands do so from now on."""
    if not isinstance(get_repo(conf), Git):
        raise UserError(f"asv-paired needs git, and {conf.repo!r} is no git repository.")
    conf.dvcs = _Git.dvcs
    return get_repo(conf)


def path_of(asv_repo: Any) -> Path:
    return Path(asv_repo._path)
