"""Merges, rebases and the like that git has begun and not finished."""

import os

from aiox_delegate.git.runner import Git
from aiox_delegate.model.errors import RepositoryError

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


def marker_refs(git: Git) -> dict[str, str]:
    """The markers that a reftable repository keeps as refs, where others have files."""
    if not git.uses_reftable:
        return {}
    asked = "".join(f"{name}\n" for name in _REFS_UNDER_REFTABLE).encode()
    answers = git("cat-file", "--batch-check=%(objectname)", stdin=asked).decode().splitlines()
    pairs = zip(_REFS_UNDER_REFTABLE, answers, strict=True)
    return {name: answer for name, answer in pairs if not answer.endswith("missing")}


def unfinished(git: Git) -> str | None:
    present = {*os.listdir(git.git_dir), *marker_refs(git)}
    if "rebase-apply" in present and (git.git_dir / "rebase-apply/applying").exists():
        return "am"
    for entry, name in NAMES.items():
        if entry in present:
            return name
    return "bisect" if "BISECT_START" in present else None


def require_none(git: Git) -> None:
    operation = unfinished(git)
    if operation:
        raise refusal(operation)


def refusal(operation: str) -> RepositoryError:
    way_out = "git bisect reset" if operation == "bisect" else f"git {operation} --abort"
    hint = f"finish it, or give it up with `{way_out}`; then try again"
    return RepositoryError(f"`git {operation}` is under way", hint)


def entry_of(git: Git, fact: str) -> str | None:
    """If this fact of a repository's state belongs to an unfinished operation: the entry of `ENTRIES` that it is in."""
    kind, _, name = fact.partition(" ")
    if kind == "file":
        name = os.path.relpath(git.common_dir / name, git.git_dir).partition("/")[0]
    return name if kind in ("file", "ref") and name in ENTRIES else None
