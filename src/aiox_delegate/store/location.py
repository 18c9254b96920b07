"""Where the records that belong to a folder are kept. Found without starting git, to keep `status` quick."""

import os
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
