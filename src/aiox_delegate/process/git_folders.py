"""What a folder's `.git` entry says, read without starting git."""

import os
from pathlib import Path


def git_dir_of(folder: Path) -> Path:
    """Where the `.git` of this folder leads."""
    entry = folder / ".git"
    if not entry.is_file():
        return entry
    return folder / os.fsdecode(entry.read_bytes().removeprefix(b"gitdir:").strip())


def is_linked(folder: Path) -> bool:
    """Whether `git worktree add` made this folder."""
    try:
        return (git_dir_of(folder) / "commondir").is_file()
    except (OSError, ValueError):
        return False
