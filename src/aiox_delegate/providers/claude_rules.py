"""The standing instructions that claude would load by itself, if it were allowed to load settings."""

import re
from pathlib import Path

from aiox_delegate.model.execution import Request

_IN_EACH_FOLDER = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = r"(?<!\S)@((?:\\ |[^\s`])+)"
_CODE = r"(?s)```.*?```|`[^`\n]*`"  # An `@` in code is no import.
_MOST_HOPS = 5
_MOST_CHARACTERS = 200_000  # For each file.
_MOST_FILES = 500


def standing_instructions(request: Request, own_folder: Path, home: Path) -> str:
    """The user's, then the project's from the top of the tree down to the working directory."""
    found: dict[Path, str] = {}
    for path in (own_folder / "CLAUDE.md", *_rule_files(own_folder)):
        _gather(path, found, home, within=Path("/"))
    folders = [folder for folder in (request.workdir, *request.workdir.parents) if folder.is_relative_to(request.root)]
    for folder in reversed(folders):
        for path in (*(folder / name for name in _IN_EACH_FOLDER), *_rule_files(folder / ".claude")):
            # An executor can edit these files, so they cannot bring in one from outside the project.
            _gather(path, found, home, within=request.root.resolve())
    return "\n\n".join(f"Instructions from {path}:\n\n{text}" for path, text in found.items() if text.strip())


def _rule_files(folder: Path) -> list[Path]:
    return sorted((folder / "rules").rglob("*.md"))


def _gather(path: Path, found: dict[Path, str], home: Path, within: Path, hops: int = 0) -> None:
    try:
        real = path.resolve(strict=True)
        if real in found or len(found) >= _MOST_FILES or not (real.is_file() and real.is_relative_to(within)):
            return
        with real.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MOST_CHARACTERS)
    except (OSError, ValueError, RuntimeError):  # Most words after an `@` name no file.
        return
    if "\0" in text:
        return
    found[real] = text
    if hops == _MOST_HOPS:
        return
    for written in re.findall(_IMPORT, re.sub(_CODE, "", text)):
        name = written.replace("\\ ", " ").partition("#")[0].rstrip(".,;:)")
        imported = home / name[2:] if name.startswith("~/") else path.parent / name
        _gather(imported, found, home, within, hops + 1)
