"""The files that a build installs outside site-packages, such as those in share/, lib/ and bin/.

A program looks for them below `sys.prefix`, where only one build can have them. So the environment
gets symbolic links that lead through one more link, `current`, which is turned to the build whose
worker runs next:

    env/share/toy -> env/asv-paired-prefix/current/share/toy
    env/asv-paired-prefix/current -> the folder of a build
"""

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path


class Prefix:
    def __init__(self, folder: Path) -> None:
        self._folder, self._own = folder, folder / "asv-paired-prefix"
        self._current, self._record = self._own / "current", self._own / "links"
        self._links: set[Path] = set()
        self._shown: set[Path] = set()

    def show(self, build: Path, files: Iterable[Path]) -> None:
        """Link a build's `files` into the environment. Their paths are relative to either."""
        if build not in self._shown:
            self._own.mkdir(exist_ok=True)
            for file in files:
                self._link(build, file)
            self._shown.add(build)
        (following := self._own / "next").symlink_to(build)
        following.replace(self._current)

    def restore(self) -> None:
        """Put the environment back as it was, also after a command that was killed."""
        if self._record.exists():
            for name in map(os.fsdecode, self._record.read_bytes().split(b"\0")[:-1]):
                place, displaced = self._folder / name, self._own / "displaced" / name
                if place.is_symlink() and place.readlink() == self._current / name:
                    place.unlink()
                if os.path.lexists(displaced):
                    displaced.replace(place)
        shutil.rmtree(self._own, ignore_errors=True)
        self._links, self._shown = set(), set()

    def _link(self, build: Path, file: Path) -> None:
        """Link the highest folder that is missing, so that a listing shows one build's files."""
        way = [*reversed(file.parents[:-1]), file]
        if self._links.intersection(way):
            return
        name = next((x for x in way if not os.path.lexists(self._folder / x)), file)
        place, displaced = self._folder / name, self._own / "displaced" / name
        # A dependency's files stay in the environment, for the builds that did not install it.
        if place.is_file() and (build / file).is_file() and filecmp.cmp(place, build / file, False):
            return
        with self._record.open("ab") as record:
            record.write(os.fsencode(name) + b"\0")
        if os.path.lexists(place):
            displaced.parent.mkdir(parents=True, exist_ok=True)
            place.replace(displaced)
        place.symlink_to(self._current / name)
        self._links.add(name)
