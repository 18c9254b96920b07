"""Edits that `git status` does not show, since their files are marked skip-worktree or assume-unchanged."""

from collections.abc import Collection

from aiox_delegate.git import index_listing
from aiox_delegate.git.runner import Git


def edited(git: Git, paths: Collection[str]) -> list[str]:
    if not paths:
        return []
    listing = git(*index_listing.COMMAND, "--", *(f":(literal){path}" for path in paths))
    found = []
    for path, row in index_listing.rows(listing).items():
        is_marked = index_listing.is_assumed_unchanged(row) or index_listing.is_skipped(row)
        if is_marked and (git.root / path).is_file() and git.text("hash-object", "--", path) not in row:
            found.append(path)
    return found
