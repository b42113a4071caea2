"""Puts our commands in the place of asv's, once asv is known to be a version that they fit."""

import functools
import io
import sys
import traceback
from collections.abc import Callable
from importlib import metadata
from typing import Any

from . import config, git
from .errors import BuildError, UserError
from .exit_codes import BROKEN, ERROR, INTERRUPTED
from .measure.runner_version import TESTED_RUNNER
from .settings import Settings

# We use their private API, whose meaning any release may change without an error.
TESTED = {"asv": "0.6.6", "asv_runner": TESTED_RUNNER}
# The commands that stop if asv is untested, and the harm that asv's own version would do.
REFUSED = {
    "continuous": "pass or fail a change without paired runs",
    "gh-pages": "push results and source that are private",
}

settings = Settings()
is_listed = False  # whether "plugins" in asv.conf.json has loaded the tracker


def install(given: Settings | None) -> None:
    global settings, is_listed
    settings, is_listed = given or settings, True
    take_over()


@functools.cache
def take_over() -> bool:
    """Return whether our commands fit this asv. If they do not, its own stay as they are."""
    found = {name: metadata.version(name) for name in TESTED}
    if found == TESTED:
        _wrap_commands()
        return True
    untested = " and ".join(f"{x} {y}" for x, y in found.items() if y != TESTED[x])
    print(
        f"asv-paired has not been tested with {untested}, and steps aside. asv's own commands make "
        "no paired runs, and publish private work. "
        f"Run: pip install {' '.join(f'{x}=={y}' for x, y in TESTED.items())}",
        file=sys.stderr,
    )
    for command in REFUSED.keys() & sys.argv[1:]:
        print(f"`asv {command}` stops here, since it would {REFUSED[command]}.", file=sys.stderr)
        raise SystemExit(BROKEN)
    return False


def guarded(command: Callable[[], Any], error_status: int = ERROR) -> int:
    """Run a command, report any error, and return the exit code."""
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
        return BROKEN


def _wrap_commands() -> None:
    from . import asv_compat
    from .commands import continuous, discovery, find, plain_profile, publish, run, stored, testbed
    from .project import Project

    def call(command: Callable[..., Any], stock: Callable[..., Any], conf: Any, args: Any) -> int:
        status = BROKEN if command is continuous.continuous else ERROR
        start = functools.partial(stock, conf, args)

        def checked() -> Any:
            config.check_types(vars(conf), config.NAMES[0])
            return command(Project(conf, settings), args, start)

        return guarded(checked, status)

    commands: dict[str, Callable[..., Any]] = {
        "Run": run.run,
        "Profile": plain_profile.profile,
        "Check": discovery.check,
        "Continuous": continuous.continuous,
        "Find": find.find,
        "Publish": publish.publish,
        "GithubPages": publish.gh_pages,
        "Show": stored.show,
        "Compare": stored.compare,
    }
    commands |= dict.fromkeys(("Setup", "Rm"), testbed.locked)
    asv_compat.wrap_commands({x: functools.partial(call, y) for x, y in commands.items()})
    asv_compat.install_runner(TESTED_RUNNER)
    git.use_plain_settings()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
