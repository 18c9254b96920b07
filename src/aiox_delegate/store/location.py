"""Where the records that belong to a folder are kept. Found without starting git, to keep `status` quick."""

import os
from contextlib import suppress
from pathlib import Path

from aiox_delegate.model.text import key
from aiox_delegate.process.atomic_files import state_home
from aiox_delegate.process.git_folders import git_dir_of


def records_home(folder: Path) -> Path:
    """Under the git common directory, which providers' sandboxes protect and `git clean` spares."""
    for candidate in (folder, *folder.parents):
        git_dir = git_dir_of(candidate)
        if (git_dir / "commondir").is_file():
            git_dir /= os.fsdecode((git_dir / "commondir").read_bytes().strip())
        if (git_dir / "HEAD").is_file():
            return git_dir.resolve() / "aiox"
    return state_home() / "outside-git"


def worktrees_home(records: Path) -> Path:
    """Outside the repository, where no tool that looks upwards finds the user's own `node_modules`."""
    return state_home() / "worktrees" / key(records)


def note_place(records: Path) -> None:
    """What is kept outside a repository is filed under its path, and must still be found once that has changed."""
    note = _note_of(records)
    if not note.is_symlink():
        with suppress(OSError):  # A caller's sandbox may keep the home folder read-only.
            note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.symlink_to(records)


def vacated_places() -> list[Path]:
    """The homes of records whose repositories were moved or deleted."""
    notes = (state_home() / "repositories").glob("*")
    return [note.readlink() for note in notes if note.is_symlink() and not os.path.exists(note)]


def forget_place(records: Path) -> None:
    _note_of(records).unlink(missing_ok=True)


def _note_of(records: Path) -> Path:
    return state_home() / "repositories" / key(records)
