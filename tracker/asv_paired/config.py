"""Reads asv.conf.json ahead of asv, which ends in a traceback at most mistakes in it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import UserError

NAMES = ("asv.conf.json", "asv.conf.jsonc")
DEFAULTS = {"results_dir": "results", "html_dir": "html"}
# The JSON types that each of asv's keys may have.
NOTHING = type(None)
TYPES: dict[tuple[type, ...], tuple[str, ...]] = {
    (str,): ("project", "repo", "repo_subdir", "benchmark_dir", "env_dir", *DEFAULTS),
    (str, NOTHING): (
        *("project_url", "show_commit_url", "environment_type", "dvcs", "launch_method"),
        "conda_environment_file",
    ),
    (list,): ("plugins", "branches", "pythons", "include", "exclude", "conda_channels"),
    (list, str, NOTHING): ("build_command", "install_command", "uninstall_command"),
    (dict,): ("matrix",),
    (dict, NOTHING): ("regressions_first_commits", "regressions_thresholds"),
    (int, float): ("install_timeout", "default_benchmark_timeout"),
    (int,): ("hash_length", "build_cache_size"),
}
TYPE_NAMES = {str: "a text in quotes", list: "a list", dict: "an object", int: "a number"}
# The lists that hold texts. asv's default for "branches" is [null].
TEXT_LISTS = ("plugins", "branches", "pythons", "build_command", "install_command")
PLUGIN = ".asv_paired"


def read(path: str | None = None) -> dict[str, Any]:
    """Read and check `path`, or else ./asv.conf.json. As in asv, it may have comments."""
    if not (file := next(filter(Path.is_file, map(Path, [path] if path else NAMES)), None)):
        raise UserError(
            f"--config: there is no file {path}."
            if path
            else f"There is no {NAMES[0]} in {Path.cwd()}. `asv-paired init` writes one."
        )
    try:
        given = parse(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{file} is not saved as UTF-8, which asv needs.") from None
    except ValueError as error:
        raise UserError(f"{file} is no valid JSON: {error}".replace("<string>:", "line ")) from None
    if not isinstance(given, dict):
        raise UserError(f'{file} must hold an object, such as {{"version": 1, "repo": "."}}.')
    if given.get("version") != 1:
        raise UserError(f'{file} needs the entry "version": 1.')
    check_types(given, file)
    return given


def check_types(given: Mapping[str, Any], file: Path | str) -> None:
    for types, keys in TYPES.items():
        for key in (x for x in keys if x in given):
            shown = json.dumps(value := given[key])
            if type(value) not in types:
                like = f", as in [{shown}]" if types == (list,) and value is not None else ""
                wanted = f"{TYPE_NAMES[types[0]]}{like or f', not {shown}'}"
                raise UserError(f'"{key}" in {file} must be {wanted}.')
            is_list = key in TEXT_LISTS and isinstance(value, list) and value != [None]
            if is_list and not all(isinstance(x, str) for x in value):
                raise UserError(f'"{key}" in {file} must hold texts in quotes, not {shown}.')


def require_plugin(given: dict[str, Any], is_loaded: bool) -> None:
    """Raise unless the tracker is loaded. asv silently ignores a plugin name without a dot."""
    if is_loaded:
        return
    for name in map(str, given.get("plugins", ())):
        if not name.startswith("."):
            meant = PLUGIN if "paired" in name else f".{name}"
            raise UserError(
                f'"plugins" in {NAMES[0]} has "{name}", which needs a dot: write "{meant}". '
                "Without the dot, asv does not load the tracker, and runs its own commands."
            )
    raise UserError(f'{NAMES[0]} does not load the tracker: add "plugins": ["{PLUGIN}"].')


def configured_path(key: str) -> Path:
    """A configured folder or its default, for programs that may lack asv or asv.conf.json."""
    try:
        given = read() if any(map(Path.is_file, map(Path, NAMES))) else {}
    except UserError as error:
        raise SystemExit(str(error)) from None
    return Path(given.get(key, DEFAULTS[key]))


def parse(text: str) -> Any:
    """Parse JSON, which may have comments. Raises ValueError."""
    if not text.strip():
        raise ValueError("it is empty. Delete it, and `asv-paired init` writes a new one.")
    try:
        return json.loads(text)
    except ValueError:
        import json5  # Imported late: it comes with asv, which the caller may not have.

        return json5.loads(text)
