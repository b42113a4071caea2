"""What the releases have really stored, in a scratch repository."""

import json
import shutil
import tarfile
from pathlib import Path

from .project import Project


def unpack(path, release):
    """Only the commits are replaced. `project.hashes` has ours, by the start of the real ones."""
    project = Project(path)
    shutil.rmtree(project.results)
    with tarfile.open(Path(__file__).with_name(f"results-{release}.tar.xz")) as archive:
        archive.extractall(project.results, filter="data")
    stored = [json.loads(x.read_text()) for x in project.results.glob("*/*-*.json")]
    real = [x["commit_hash"] for x in sorted(stored, key=lambda x: x["date"])]
    ours = {commit: project.commit(commit[:8]) for commit in real}
    for file in project.results.glob("*/**/*.json*"):
        text = file.read_text()
        for old, new in ours.items():
            text = text.replace(old, new)
        file.write_text(text)
    project.hashes = {old[:8]: new for old, new in ours.items()}
    (project.machine,) = project.results.glob("*/")
    return project
