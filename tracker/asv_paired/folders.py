"""The folder that is ours to fill and to empty. No setting of asv moves it."""

from pathlib import Path

from .errors import UserError

# Reports are written here. Nothing is removed from it.
REPORTS = Path(".asv")
_MARK = "# Made by asv-paired, which may remove anything in this folder.\n*\n"


def own_folder(root: Path = Path()) -> Path:
    """Return our folder, creating it if needed. `root` is the folder of asv.conf.json."""
    folder = root.absolute() / REPORTS / "paired"
    folder.mkdir(parents=True, exist_ok=True)
    mark = folder / ".gitignore"
    if not mark.exists():
        if any(entry != mark for entry in folder.iterdir()):
            raise UserError(f"{folder} holds files that asv-paired did not make. Move them.")
        mark.write_text(_MARK, encoding="utf-8")
    return folder
