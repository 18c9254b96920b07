"""Edits that `git status` does not show, since their files are marked skip-worktree or assume-unchanged."""

from collections.abc import Collection

from aiox_delegate.git import repo_state
from aiox_delegate.git.runner import Git


def edited(git: Git, paths: Collection[str]) -> list[str]:
    if not paths:
        return []
    listing = git(*repo_state.LIST_INDEX, "--", *(f":(literal){path}" for path in paths))
    found = []
    for path, entry in repo_state.index_entries(listing).items():
        flag, _, staged_id, *_ = entry.split()
        is_marked = flag.islower() or flag == "S"
        if is_marked and (git.root / path).is_file() and git.text("hash-object", "--", path) != staged_id:
            found.append(path)
    return found
