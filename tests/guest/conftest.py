"""Another project, in real environments, with the tracker installed from its wheel."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import json5
import pytest

from ..dashboard.conftest import browser as browser
from ..dashboard.conftest import visit as visit

ROOT = Path(__file__).parents[2]


class Guest:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "meadow"
        self.tools = folder / "runner-temp/asv-paired"
        who = {"NAME": "test", "EMAIL": "test@example.invalid"}
        self.variables = {
            f"GIT_{x}_{y}": z for x in ("AUTHOR", "COMMITTER") for y, z in who.items()
        }
        # pip keeps its settings and its cache, while asv gets a home of its own.
        for name, place in {"XDG_CONFIG_HOME": "~/.config", "XDG_CACHE_HOME": "~/.cache"}.items():
            self.variables[name] = os.environ.get(name) or os.path.expanduser(place)
        self.variables["HOME"] = str(folder)
        # Compile only the modules that are imported, and those once. rustup is slow to start.
        self.variables |= {"PIP_COMPILE": "0", "PYTHONDONTWRITEBYTECODE": "", "RUSTC": "true"}
        self.variables["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
        # git follows a submodule to a local folder only if it is told to.
        (folder / ".gitconfig").write_text('[protocol "file"]\nallow = always\n')

    def run(self, program, *arguments, status=0, cwd=None, **variables):
        own = self.tools / "bin" / program
        process = subprocess.run(
            [own if own.exists() else program, *arguments],
            cwd=cwd or self.path,
            env=os.environ | self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert status is None or process.returncode == status, process.stdout
        return process.stdout

    def commit(self, subject, cwd=None):
        self.run("git", "add", "--all", cwd=cwd)
        self.run("git", "commit", "-q", "--allow-empty", "-m", subject, cwd=cwd)
        return self.run("git", "rev-parse", "HEAD", cwd=cwd).strip()

    def replace(self, file, old, new):
        text = (self.path / file).read_text()
        assert old in text
        (self.path / file).write_text(text.replace(old, new))

    def configure(self, **settings):
        """Edit asv.conf.json, without a commit."""
        path = self.path / "asv.conf.json"
        path.write_text(json.dumps(json5.loads(path.read_text()) | settings))

    @property
    def report(self):
        return json.loads((self.path / ".asv/comparison.json").read_text())

    def install_tracker(self):
        """By the Action's own step, in which pip builds the wheel and installs it."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.run(ROOT / "tracker/github/step", "install", RUNNER_TEMP=self.tools.parent, PATH=path)
        shutil.rmtree(self.tools / "source")

    def make_history(self):
        """The third of four commits doubles the cost. The fourth moves the submodule."""
        (soil := self.folder / "soil").mkdir()
        (soil / "__init__.py").write_text("DEPTH = 4\n")
        self.run("git", "init", "-q", cwd=soil)
        self.commit("Begin", soil)
        shutil.copytree(Path(__file__).with_name("sample"), self.path)
        (self.path / ".gitignore").write_text("/env\n/results\n/public\n.asv\n__pycache__\n")
        self.run("git", "init", "-q", "-b", "master")
        self.run("git", "submodule", "add", "-q", soil, "src/meadow/soil")
        self.commits = [self.commit("Begin")]
        self.run("git", "tag", "v1.0")
        self.commits.append(self.commit("Change nothing"))
        self.replace("src/meadow/__init__.py", "COST = 1", "COST = 2")
        self.commits.append(self.commit("Double the cost"))
        (soil / "__init__.py").write_text("DEPTH = 2\n")
        self.commit("Dig less", soil)
        self.run("git", "pull", "-q", cwd=self.path / "src/meadow/soil")
        self.commits.append(self.commit("Move the submodule"))
        self.run("git", "tag", "v2.0")


@pytest.fixture(scope="session")
def meadow(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.make_history()
    guest.install_tracker()
    guest.run("asv", "setup")
    guest.run("asv", "check")
    return guest


@pytest.fixture
def guest(meadow):
    """Each test starts without results, and finds the environment as the last one left it."""
    yield meadow
    meadow.run("git", "checkout", "-qf", "master")
    for name in ("results", "public"):
        shutil.rmtree(meadow.path / name, ignore_errors=True)
