"""Puts our commands in the place of asv's, once asv is known to be a version that they fit."""

import functools
import io
import sys
import traceback
from collections.abc import Callable
from importlib import metadata
from typing import Any

from . import git
from .errors import BuildError, UserError
from .settings import Settings

TESTED_ASV = (0, 6, 6)
# `asv continuous` keeps 1 for a regression. No crash ends with it, in any command.
ERROR, CRASH, INTERRUPTED = 1, 2, 130

settings = Settings()
is_listed = False  # in the plugins of asv.conf.json


def install(given: Settings | None) -> None:
    global settings, is_listed
    settings, is_listed = given or settings, True
    wrap_commands()


def check_asv(version: str) -> None:
    """A later fix release gets a warning, since `pip install asv` may bring it any day."""
    parts = tuple(int(x) for x in version.split(".")[:3] if x.isdecimal())
    if parts == TESTED_ASV:
        return
    tested = ".".join(map(str, TESTED_ASV))
    print(
        f"asv-paired is made for asv {tested}, not {version}. Run: pip install asv=={tested}",
        file=sys.stderr,
    )
    if parts[:2] != TESTED_ASV[:2] or parts < TESTED_ASV:
        sys.exit(CRASH)


def guarded(command: Callable[[], Any], error_status: int = ERROR) -> int:
    """Run it, and return its exit code."""
    from . import asv_compat

    try:
        return int(command() or 0)
    except (UserError, BuildError, asv_compat.AsvError) as error:
        asv_compat.error(str(error))
        return error_status
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        asv_compat.flush()
        traceback.print_exc()
        return CRASH


@functools.cache
def wrap_commands() -> None:
    check_asv(metadata.version("asv"))
    from . import asv_compat
    from .commands import continuous, find, publish, run, stored
    from .project import Project

    git.use_plain_settings()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")

    def call(command: Callable[..., Any], stock: Callable[..., Any], conf: Any, args: Any) -> int:
        status = CRASH if command is continuous.continuous else ERROR
        start = functools.partial(stock, conf, args)
        return guarded(lambda: command(Project(conf, settings), args, start), status)

    commands: dict[str, Callable[..., Any]] = {
        "Run": run.run,
        "Profile": run.profile,
        "Continuous": continuous.continuous,
        "Find": find.find,
        "Publish": publish.publish,
        "GithubPages": publish.gh_pages,
        "Show": stored.show,
        "Compare": stored.compare,
    }
    for name, command in (commands | dict.fromkeys(("Setup", "Check", "Rm"), run.locked)).items():
        asv_compat.wrap_command(name, functools.partial(call, command))
