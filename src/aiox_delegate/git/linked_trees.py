"""The work trees that share one repository, and so its branches, tags and stashes."""

import os
from pathlib import Path

from aiox_delegate.git.runner import Git


def checked_out_branches(git: Git) -> set[str]:
    """Those of every work tree, in which their users may be committing. A branch that is being rebased counts."""
    names = ["rebase-merge/head-name", "rebase-apply/head-name"]
    branches = set()
    if git.uses_reftable:
        listed = git.text("worktree", "list", "--porcelain").splitlines()
        branches = {line.removeprefix("branch ") for line in listed if line.startswith("branch ")}
    else:
        names.append("HEAD")
    for git_dir in _git_dirs(git):
        for file in (git_dir / name for name in names):
            if file.is_file():
                branches.add(os.fsdecode(file.read_bytes()).removeprefix("ref:").strip())
    return branches


def other_heads(git: Git) -> list[str]:
    """The names under which this work tree can read the HEAD of each of the others."""
    heads = []
    for git_dir in _git_dirs(git):
        if git_dir != git.git_dir:
            heads.append("main-worktree/HEAD" if git_dir == git.common_dir else f"worktrees/{git_dir.name}/HEAD")
    return heads


def _git_dirs(git: Git) -> list[Path]:
    return [git.common_dir, *git.common_dir.glob("worktrees/*")]
