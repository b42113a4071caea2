"""The workflows' script, between two runners and a local remote."""

import subprocess
import time

from .project import ROOT, Project


def test_runners_add_to_the_branch_and_undo_nothing_of_each_other(project, tmp_path):
    def clone(name):
        project.git("clone", "-q", str(project.path), str(tmp_path / name))
        return Project(tmp_path / name)

    def results(runner, *arguments):
        subprocess.run([ROOT / ".github/results", *arguments], cwd=runner.path, check=True)

    def workflow(name, *changes):
        for number, files in enumerate(changes):
            results(runner := clone(f"{name}-{number}"), "restore")
            time.sleep(0.05)  # A file's date is coarse.
            (runner.path / ".asv/results/machine").mkdir(exist_ok=True)
            for file, text in files.items():
                (runner.path / ".asv/results/machine" / file).write_text(text)
            results(runner, "collect", tmp_path / f"{name}-new")
        results(stores[name], "push", tmp_path / f"{name}-new")

    # The second is cloned before the first pushes, as when two runs overlap.
    stores = {name: clone(f"{name}-store") for name in ("first", "second")}
    workflow("first", {"a.json": "old", "b.json": "kept"})
    workflow("second", {"a.json": "new"}, {"c.json": "added"})
    stored = [project.git("show", f"benchmark-results:machine/{x}.json") for x in "abc"]
    assert stored == ["new", "kept", "added"]
    assert len(project.git("rev-list", "benchmark-results").split()) == 2
