"""What the releases have really stored, in a scratch repository."""

import functools
import json
import re
import tarfile
from pathlib import Path

from .project import Project


@functools.cache
def files_of(release):
    """The content of each file in the release's folder of results, by its name there."""
    with tarfile.open(Path(__file__).with_name(f"results-{release}.tar.xz")) as archive:
        return {x.name: archive.extractfile(x).read() for x in archive if x.isfile()}


def matching(release, pattern):
    """The contents of the files whose names match."""
    return [content for name, content in files_of(release).items() if re.search(pattern, name)]


def unpack(path, release):
    """Only the commits are replaced. `project.hashes` has ours, by the start of the real ones."""
    project = Project(path)
    stored = map(json.loads, matching(release, r"/[0-9a-f]{8}-[^/]*\.json$"))
    real = [x["commit_hash"] for x in sorted(stored, key=lambda x: x["date"])]
    ours = {commit: project.commit(commit[:8]) for commit in real}
    for name, content in files_of(release).items():
        text = content.decode()
        for old, new in ours.items():
            text = text.replace(old, new)
        (file := project.results / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    project.hashes = {old[:8]: new for old, new in ours.items()}
    (project.machine,) = project.results.glob("*/")
    return project
