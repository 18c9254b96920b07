"""How a branch got where it is, what git has begun on it, and who else works in the repository."""

import os
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.change import RepoState
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.system.git.checkout import DIFF_TREE
from aiox_delegate.system.git.runner import Git, split

MOST_COMMITS = 1000

# What git keeps in its folder while an operation is unfinished.
NAMES = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
ENTRIES = frozenset((*NAMES, "MERGE_MSG", "MERGE_MODE", "REBASE_HEAD", "sequencer"))
_REFS_UNDER_REFTABLE = ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")


class Move(Struct, frozen=True):
    old: str
    new: str
    message: str  # The reflog's, such as "commit: Fix the price" or "pull: Fast-forward".


def new_commits(git: Git, start: RepoState, now: RepoState) -> dict[str, tuple[str, ...]]:
    """Newest first, each with the paths that it touches."""
    if now.head is None or now.head == start.head:
        return {}
    commits = listed(git, now.head, without=[start.head, *start.merging])
    output = git(*DIFF_TREE, "-z", "--stdin", "--root", "-c", "--always", stdin=_lines(commits))
    touched: dict[str, list[str]] = {}
    paths: list[str] = []
    fields = iter(split(output))
    for field in fields:
        if field.startswith(":"):  # Modes and ids, which the path follows.
            paths.append(next(fields))
        else:
            paths = touched[field] = []
    return {commit: tuple(paths) for commit, paths in touched.items()}


def listed(git: Git, tip: str, *, without: Iterable[str | None]) -> list[str]:
    """The commits that lead to `tip` and to none of the others, newest first. An id that git has lost is skipped."""
    wanted = [tip, *(f"^{commit}" for commit in without if commit)]
    found = git("rev-list", f"--max-count={MOST_COMMITS}", "--ignore-missing", "--stdin", stdin=_lines(wanted))
    return found.decode().split()


def reflog(git: Git, *refs: str) -> list[tuple[str, str]]:
    """The commit and the message of each entry, newest first."""
    options = ("--walk-reflogs", "-z", "--no-show-signature", "--ignore-missing", "--format=%H%x00%gs")
    fields = split(git("log", *options, *refs, "--", ok=(0, 128)))
    return list(zip(fields[::2], fields[1::2], strict=True))


def moves(git: Git, ref: str, older: str, newer: str) -> list[Move]:
    """Oldest first. There are none if the reflog does not reach from the one commit to the other."""
    entries = reflog(git, ref)
    commits = [commit for commit, _ in entries]
    try:
        last = commits.index(newer)
        first = commits.index(older, last)
    except ValueError:
        return []
    in_order = reversed(entries[last : first + 1])
    return [Move(old, new, message) for (old, _), (new, message) in pairwise(in_order)]


def committed_at(git: Git, commit: str) -> int:
    """In seconds. It is 0 for an object that is no commit."""
    shown = git.text("log", "-1", "--no-show-signature", "--format=%ct", commit, "--", ok=(0, 128))
    return int(shown or 0)


def _lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()


def marker_refs(git: Git) -> dict[str, str]:
    """The markers that a reftable repository keeps as refs, where others have files."""
    if not git.uses_reftable:
        return {}
    asked = "".join(f"{name}\n" for name in _REFS_UNDER_REFTABLE).encode()
    answers = git("cat-file", "--batch-check=%(objectname)", stdin=asked).decode().splitlines()
    pairs = zip(_REFS_UNDER_REFTABLE, answers, strict=True)
    return {name: answer for name, answer in pairs if not answer.endswith("missing")}


def unfinished_operation(git: Git) -> str | None:
    present = {*os.listdir(git.git_dir), *marker_refs(git)}
    if "rebase-apply" in present and (git.git_dir / "rebase-apply/applying").exists():
        return "am"
    for entry, name in NAMES.items():
        if entry in present:
            return name
    return "bisect" if "BISECT_START" in present else None


def require_none(git: Git) -> None:
    operation = unfinished_operation(git)
    if operation:
        raise operation_refusal(operation)


def operation_refusal(operation: str) -> RepositoryError:
    way_out = "git bisect reset" if operation == "bisect" else f"git {operation} --abort"
    hint = f"finish it, or give it up with `{way_out}`; then try again"
    return RepositoryError(f"`git {operation}` is under way", hint)


def entry_of(git: Git, fact: str) -> str | None:
    """If this fact of a repository's state belongs to an unfinished operation: the entry of `ENTRIES` that it is in."""
    kind, _, name = fact.partition(" ")
    if kind == "file":
        name = os.path.relpath(git.common_dir / name, git.git_dir).partition("/")[0]
    return name if kind in ("file", "ref") and name in ENTRIES else None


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
