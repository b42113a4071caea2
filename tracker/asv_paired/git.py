"""Questions to a git repository. No setting of git's may change an answer."""

import functools
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# Each of these changes output that we or asv read, or a name that asv relies on.
PLAIN_SETTINGS = {
    "log.showSignature": "false",
    "color.ui": "never",
    "column.ui": "never",
    "i18n.logOutputEncoding": "UTF-8",
    "clone.defaultRemoteName": "origin",
    "core.safecrlf": "false",
}
# A git hook has these set. asv's `git checkout -f` in its own clone would then reset the user's.
LOCAL_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class Commit(NamedTuple):
    hash: str
    parent: str  # the first parent
    date: str
    subject: str
    place: int  # its position in an order where parents come before their children
    on_branch: bool


def use_plain_settings() -> None:
    """Apply PLAIN_SETTINGS to every git that this process or asv starts."""
    for name in LOCAL_VARIABLES:
        os.environ.pop(name, None)
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for place, (key, value) in enumerate(PLAIN_SETTINGS.items(), count):
        os.environ.update({f"GIT_CONFIG_KEY_{place}": key, f"GIT_CONFIG_VALUE_{place}": value})
    os.environ["GIT_CONFIG_COUNT"] = str(count + len(PLAIN_SETTINGS))


@dataclass(frozen=True)
class Repository:
    path: Path

    def git(self, *arguments: str, check: bool = False, text: str = "", **variables: str) -> str:
        """Return git's output. If git fails, return "", or raise if `check` is set."""
        process = subprocess.run(
            ["git", "-C", self.path, *arguments],
            input=text,
            check=check,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=os.environ | variables,
        )
        return process.stdout.strip() if process.returncode == 0 else ""

    def commit_of(self, name: str) -> str:
        return self.git(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )

    def text_at(self, commit: str, place: str) -> str:
        """The text of a file at a commit, or "" if the commit lacks it."""
        return self.git("cat-file", "blob", f"{commit}:{place}").removeprefix("\ufeff")

    def find_commit(self, name: str) -> str:
        """Resolve a name. A CI clone may have a branch only as origin's, or need to fetch it."""
        if commit := self.commit_of(name) or self.commit_of(f"origin/{name}"):
            return commit
        name = name.removeprefix("origin/")
        if not self.git("check-ref-format", "--normalize", f"refs/heads/{name}"):
            return ""
        depth = ["--depth=1"] if self.is_shallow() else []
        branch = f"refs/heads/{name}:refs/remotes/origin/{name}"
        self.git("fetch", "--quiet", *depth, "origin", branch, GIT_TERMINAL_PROMPT="0")
        return self.commit_of(f"origin/{name}")

    def first_parents(self, *revisions: str, check: bool = False) -> list[str]:
        """The first-parent history of the revisions, newest first."""
        return self.git("rev-list", "--first-parent", *revisions, "--", check=check).split()

    def ancestors(self, *revisions: str) -> set[str]:
        """All ancestors of the revisions, including the revisions themselves."""
        return set(self.git("rev-list", *revisions, "--").split())

    def pushed(self, branches: Sequence[str]) -> list[str]:
        """The revisions that hold what is public. With no remote, `branches` count as pushed."""
        if self.is_mirror():
            return ["--all"]
        if not (remotes := self.git("remote").split()):
            return list(filter(self.commit_of, branches)) or ["HEAD"]
        # Another remote may be a private one, so only its copies of those branches count.
        copies = [f"refs/remotes/{remote}/{branch}" for remote in remotes for branch in branches]
        copies += [f"refs/remotes/{branch}" for branch in branches]  # such as upstream/main
        return ["--remotes=origin", *filter(self.commit_of, copies)]

    def kind_of(self, name: str) -> str:
        """Return "branch" or "tag", or "" for a hash or for a name such as main~2."""
        spelt = name if self.commit_of(name) else f"origin/{name}"
        full = self.git("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", spelt)
        is_branch = full.startswith(("refs/heads/", "refs/remotes/"))
        return "branch" if is_branch else "tag" if full.startswith("refs/tags/") else ""

    def merge_base(self, base: str, head: str, may_fetch: bool) -> str:
        """The merge base, or "" if there is none. `may_fetch` deepens a shallow clone."""
        # A shallow clone hides a commit's parents, but the commit still names them.
        if f"\nparent {base}\n" in self.git("cat-file", "commit", head).partition("\n\n")[0]:
            return base
        for depth in ("--deepen=200", "--unshallow"):
            if self.git("merge-base", base, head) or not (may_fetch and self.is_shallow()):
                break
            self.git("fetch", "--quiet", depth, "origin", base, GIT_TERMINAL_PROMPT="0")
        return self.git("merge-base", base, head)

    def is_mirror(self) -> bool:
        """Whether this is a mirror, as asv clones from a URL. All its refs are the remote's."""
        return self.git("config", "--bool", "remote.origin.mirror") == "true"

    def is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository") == "true"

    def title(self, commit: str) -> str:
        subject = self.git("rev-list", "-1", "--format=%s", commit, "--").partition("\n")[2]
        return f"{commit[:8]} {_printable(subject)}"

    def tags(self) -> dict[str, str]:
        """Each tag's commit, oldest first. Tags of trees and blobs are left out."""
        listing = ("for-each-ref", "--sort=taggerdate", "--format=%(refname:strip=2)", "refs/tags")
        names = list(filter(None, self.git(*listing).split("\n")))
        queries = "".join(f"refs/tags/{name}^{{commit}}\n" for name in names)
        found = self.git("cat-file", "--batch-check=%(objectname)", text=queries).split("\n")
        pairs = zip(names, found, strict=False)
        return {_printable(name): commit for name, commit in pairs if commit.isalnum()}

    def snapshot(self, left_out: Sequence[str]) -> str:
        """The working tree as a commit on no branch. The same files give the same commit."""
        identity = {"NAME": "asv-paired", "EMAIL": "asv@invalid", "DATE": "2000-01-01T00:00Z"}
        fixed = {f"GIT_{x}_{y}": z for x in ("AUTHOR", "COMMITTER") for y, z in identity.items()}
        with tempfile.TemporaryDirectory() as folder:
            fixed |= {"GIT_INDEX_FILE": f"{folder}/index", "GIT_LITERAL_PATHSPECS": "1"}
            run = functools.partial(self.git, check=True, **fixed)
            run("read-tree", "HEAD")
            run("add", "--update")
            excluded = (f"--exclude=/{path}" for path in left_out)
            if new := run("ls-files", "-z", "--others", "--exclude-standard", *excluded):
                run("add", "--pathspec-from-file=-", "--pathspec-file-nul", text=new)
            tree = run("write-tree")
            return run("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Working tree", tree)

    def tracks_python(self) -> bool:
        """Whether git tracks any Python file in the folder `path`."""
        return bool(self.git("ls-files", "*.py"))

    def folder_tree(self) -> str:
        """The hash of the folder `path` as it is now, with every module, even an ignored one."""
        if not self.tracks_python():
            return ""
        with tempfile.TemporaryDirectory() as folder:
            run = functools.partial(self.git, check=True, GIT_INDEX_FILE=f"{folder}/index")
            run("read-tree", self.commit_of("HEAD") or "--empty")
            files = run("ls-files", "-z", ".") + self.git("ls-files", "-z", ".")
            files += run("ls-files", "-z", "--others", "--exclude=.*", "*.py")
            run("update-index", "--add", "--remove", "-z", "--stdin", text=files)
            return run("rev-parse", f"{run('write-tree')}:./")

    def folder_trees(self, revisions: Sequence[str]) -> set[str]:
        """All object hashes in the revisions' history of `path`, including the folder's own."""
        options = ("--objects", "--no-object-names", "--full-history")
        return set(self.git("rev-list", *options, *revisions, "--", ".").split())

    def edited_submodules(self) -> list[str]:
        """The submodules with uncommitted edits, which a snapshot cannot hold."""
        options = ("--porcelain=v2", "--untracked-files=no", "--ignore-submodules=untracked")
        status = self.git("--no-optional-locks", "status", *options)
        return re.findall(r"(?m)^1 .. S.M. (?:\S+ ){5}(.*)$", status)

    def merged_tip(self, base: str, head: str) -> str:
        """The branch that `head` merges into `base`; or `head`, if it is no such merge.

        The merge that GitHub makes of a pull request is in nobody's clone.
        """
        return (self.commit_of(f"{head}^") == base and self.commit_of(f"{head}^2")) or head

    def has_changes(self, paths: Sequence[str], untracked: bool) -> bool:
        mode = f"--untracked-files={'normal' if untracked else 'no'}"
        return bool(self.git("--no-optional-locks", "status", "--porcelain", mode, "--", *paths))

    def existing_branches(self, configured: Sequence[str]) -> list[str]:
        """The configured branches that this clone has, and the one that is checked out."""
        found = (next(filter(self.commit_of, (x, f"origin/{x}")), "") for x in configured)
        branches = list(filter(None, found))
        current = self.git("symbolic-ref", "--quiet", "--short", "HEAD")
        if not current or current != _printable(current):
            head = self.commit_of("HEAD")
            is_known = any(head in self.first_parents(branch) for branch in branches)
            current = "" if is_known else "HEAD"
        return branches if current in ("", *branches) else [*branches, current]

    def all_commits(
        self, branches: Sequence[str] = (), measured: Collection[str] = ()
    ) -> dict[str, Commit]:
        """All commits, oldest first. `on_branch` marks HEAD's history, or a branch that has HEAD.

        It marks the first of `branches` instead if a `measured` commit of that would be hidden.
        """
        head = self.commit_of("HEAD")
        histories = [set(self.first_parents(name)) for name in (*branches, "HEAD")]
        branch = next((history for history in histories if head in history), set())
        if histories[0].intersection(measured) - branch:
            branch = histories[0]
        options = ("--all", "--date-order", "--reverse", "--format=%H%x00%P%x00%cI%x00%s")
        lines = _printable(self.git("rev-list", *options)).split("\n")
        commits = {}
        for place, line in enumerate(line for line in lines if "\0" in line):
            commit, parents, date, subject = line.split("\0", 3)
            first = parents.partition(" ")[0]
            commits[commit] = Commit(commit, first, date, subject, place, commit in branch)
        return commits

    def web_address(self) -> str:
        """The URL prefix of a commit's page, or "" if the remote is on no site that we know."""
        pattern = r"(github\.com|gitlab\.com|codeberg\.org)[:/]([\w./-]+?)(\.git)?/?$"
        match = re.search(pattern, self.git("remote", "get-url", "origin"))
        return f"https://{match[1]}/{match[2]}/commit/" if match else ""


def _printable(text: str) -> str:
    """Replace undecodable bytes: git's names and subjects need not be UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
