"""asv's descriptions of machines."""

from collections.abc import Mapping
from pathlib import Path

from asv import util
from asv.machine import Machine, MachineCollection


def host_name() -> str:
    return str(Machine.get_unique_machine_name())


def default_machine() -> dict[str, str]:
    return dict(Machine.get_defaults())


def load_machine(name: str, file: Path | None = None) -> dict[str, str] | None:
    """Read a machine's description from `file`, or else from the user's file. Write nothing."""
    try:
        return dict(MachineCollection.load(name, _path=file and str(file)))
    except (util.UserError, TypeError, ValueError):
        return None


def save_machine(fields: Mapping[str, str], file: Path) -> None:
    if file.exists() and not load_machine(fields["machine"], file):
        file.unlink()
    MachineCollection.save(fields["machine"], dict(fields), _path=str(file))
