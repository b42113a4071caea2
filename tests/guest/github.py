"""Runs a workflow's jobs and the Action's steps as GitHub would, with folders for its services."""

import glob
import itertools
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import yaml

from .conftest import ROOT

ACTION = ROOT / "tracker"


def recipes():
    """The workflows of the manual, by name."""
    blocks = re.findall(r"(?s)```yaml\n(.*?)```", (ACTION / "docs/ci.md").read_text())
    return {workflow["name"]: workflow for workflow in map(yaml.safe_load, blocks)}


def evaluate(text, context):
    def value(match):
        code = re.sub(r"!(?!=)", "not ", match[1]).replace("&&", "and").replace("||", "or")
        code = re.sub(r"\b\w+(\.[\w-]+)+", lambda name: repr(context.get(name[0], "")), code)
        return str(eval(code, {"cancelled": lambda: context["cancelled"], "always": lambda: True}))

    return re.sub(r"\$\{\{(.*?)\}\}", value, str(text))


class GitHub:
    def __init__(self, guest, folder):
        self.guest, self.folder, self._numbers = guest, folder, itertools.count()
        self.remote, self.artifacts = folder / "remote.git", folder / "artifacts"
        guest.run("git", "clone", "-q", "--bare", guest.path, self.remote)

    def run(self, job, event, commit, inputs=None, payload=None, cancel_at=None, **variables):
        """Return the job's context, with "failed", and with its output as "log".

        The job is cancelled once the file `cancel_at` exists.
        """
        self._cancel_at = cancel_at
        runner = self.folder / f"runner-{next(self._numbers)}"
        self.workspace, self.summary = runner / "work", runner / "summary"
        self.workspace.mkdir(parents=True)
        self._variables = variables | {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_SHA": commit,
            "GITHUB_ACTION_PATH": str(ACTION),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "GITHUB_OUTPUT": str(runner / "output"),
            "GITHUB_REPOSITORY": "a/b",
            "RUNNER_TEMP": str(temporary := self.guest.tools.parent),
        }
        # A runner starts empty. Only the tracker's installation is kept, which saves 15 s a job.
        for old in set(temporary.glob("*")) - {self.guest.tools}:
            shutil.rmtree(old)
        context = {"runner.temp": str(temporary), "github.job": runner.name}
        context |= {"github.event.workflow_run.head_sha": "head", "failed": False, "log": ""}
        context |= {f"github.event.{x}": y for x, y in (payload or {}).items()} | {
            "cancelled": False
        }
        for step in job["steps"]:
            given = step.get("with", {})
            if step["uses"].startswith("actions/checkout"):
                self._check_out(commit, given)
                continue
            action = yaml.safe_load((ACTION / "action.yml").read_text())
            defaults = {name: x["default"] for name, x in action["inputs"].items()}
            assert given.keys() <= defaults.keys()
            context |= {f"inputs.{x}": y for x, y in (defaults | given | (inputs or {})).items()}
            for own in action["runs"]["steps"]:
                self._step(own, context)
        return context

    def _check_out(self, commit, given):
        depth = [f"--depth={given['fetch-depth']}"] * bool(given["fetch-depth"])
        self.guest.run("git", "clone", "-q", *depth, self.remote.as_uri(), self.workspace)
        self.guest.run("git", "fetch", "-q", *depth, "origin", commit, cwd=self.workspace)
        self.guest.run("git", "checkout", "-q", "--detach", commit, cwd=self.workspace)
        # As a cache would restore it. A job that keeps its environments elsewhere starts bare.
        self.guest.run("cp", "-a", "env", self.workspace)
        for checkout in self.workspace.glob("env/*/project"):
            shutil.rmtree(checkout)

    def _step(self, step, context):
        condition = step.get("if", "True")
        if context["failed"] and "()" not in condition:
            return
        if evaluate(condition, context) != "True":
            return
        if "uses" in step:
            given = {x: evaluate(y, context) for x, y in step["with"].items()}
            self._stand_in(step["uses"].partition("@")[0], given)
            return
        (output := Path(self._variables["GITHUB_OUTPUT"])).write_text("")
        variables = {x: evaluate(y, context) for x, y in step.get("env", {}).items()}
        folder = self.workspace / evaluate(step.get("working-directory", "."), context)
        (script := output.with_name("script")).write_text(step["run"])
        variables = os.environ | self.guest.variables | self._variables | variables
        with (log := output.with_name("log")).open("w") as file:
            process = subprocess.Popen(
                ["bash", "-e", script],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        while process.poll() is None:
            if self._cancel_at and self._cancel_at.exists() and not context["cancelled"]:
                context["cancelled"] = True
                process.terminate()  # The runner signals only the step's own process.
            time.sleep(0.02)
        context["log"] += log.read_text()
        context["failed"] |= process.returncode != 0
        for name, _, value in (x.partition("=") for x in output.read_text().splitlines()):
            context[f"steps.{step['id']}.outputs.{name}"] = value

    def _stand_in(self, action, given):
        if action.startswith("actions/upload-"):
            (target := self.artifacts / given["name"]).mkdir(parents=True, exist_ok=True)
            for path in glob.glob(str(self.workspace / given["path"])):
                if os.path.isdir(path):
                    shutil.copytree(path, target, dirs_exist_ok=True)
                else:
                    shutil.copy(path, target)
        elif action == "actions/download-artifact":
            for source in self.artifacts.glob(given.get("name") or given["pattern"]):
                shutil.copytree(source, given["path"], dirs_exist_ok=True)
        else:
            assert action == "actions/deploy-pages"
            self.site = self.artifacts / given["artifact_name"]
