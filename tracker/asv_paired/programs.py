"""Spells the commands that we print, so that they run as pasted."""

import re
import shlex
import sys
from pathlib import Path

_COMMANDS = "continuous|find|history|init|preview|profile|publish|quickstart|rm|run"


def spelled(text: str) -> str:
    """Add the program's folder to each command that starts the text or follows a backtick.

    The programs of a virtual environment inside the project are seldom on the PATH, so they get
    their folder. One outside it gets none, since a page must not give away a private path.
    """
    folder = Path(sys.executable).parent
    if not folder.is_relative_to(Path.cwd()):
        return text

    def with_folder(match: re.Match[str]) -> str:
        program = folder / match[2]
        own = shlex.quote(str(program.relative_to(Path.cwd()))) if program.exists() else match[2]
        return match[1] + own

    return re.sub(rf"(^|`)(asv-paired|asv)(?= (?:{_COMMANDS})\b)", with_folder, text)
