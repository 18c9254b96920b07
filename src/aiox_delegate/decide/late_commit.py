"""`--commit` for a run that was accepted without it. The commit is the one that the accept would have made."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.decide import accepted_tasks, commit_change
from aiox_delegate.git import commit as commits
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model import transitions
from aiox_delegate.model.change import branch_name
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.intent import Intent
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.process.file_digest import digest
from aiox_delegate.store.records import Record

_DOCUMENT = "uncommitted"
_BY_HAND = "commit what you want with git"


class _Uncommitted(Struct, frozen=True):
    intent: Intent
    stories: tuple[Path, ...]
    digests: dict[str, str]  # Each file of the commit, as the accept left it.
    is_begun: bool = False  # Whether a try may have made commits already, or let a hook rewrite files.


def prepare(record: Record, run: Run, intent: Intent, stories: Sequence[Path]) -> None:
    if not intent.may_commit:
        return
    inside = [str(path.relative_to(run.checkout)) for path in stories if path.is_relative_to(run.checkout)]
    digests = {path: digest(run.checkout / path) for path in (*intent.committed, *inside)}
    record.write(_DOCUMENT, _Uncommitted(intent, tuple(stories), digests))


def commit(record: Record, run: Run, message: str | None) -> None:
    """Safe to repeat, also after a crash."""
    left = record.get(_DOCUMENT, _Uncommitted)
    if left is None:
        problem = f"{run.name} is accepted, and --commit cannot tell its change from other work in the same files"
        raise RepositoryError(problem, _BY_HAND)
    git = Git.discover(run.checkout)
    commits.require_possible(git)
    if git.branch() not in left.intent.branches:
        branch = branch_name(left.intent.branches[-1])
        raise RepositoryError(f"{run.name} was accepted on {branch}", f"switch back to it, or {_BY_HAND}")
    if not left.is_begun:
        _require_unchanged(git, left)
        left = replace(left, intent=replace(left.intent, head=git.resolve("HEAD"), message=message))
        record.write(_DOCUMENT, replace(left, is_begun=True))
    members = accepted_tasks.members(record, run, record.read("review", Review))
    try:
        made = commit_change.commit(record, run, left.intent, members, left.stories)
    except commits.CommitRefusedError:
        record.write(_DOCUMENT, replace(left, is_begun=False))
        raise
    record.apply(transitions.decided, "accepted", commit=made, branch=run.branch, kept=run.kept)


def _require_unchanged(git: Git, left: _Uncommitted) -> None:
    edited = [path for path, accepted in left.digests.items() if digest(git.root / path) != accepted]
    if edited:
        raise RepositoryError(f"these files changed since the accept: {some(edited)}", _BY_HAND)
    then, now = left.intent.head or git.empty_tree(), git.resolve("HEAD") or git.empty_tree()
    committed = [delta.path for delta in Checkout({"": git}).diff({"": then}, {"": now}) if delta.path in left.digests]
    if committed:
        raise RepositoryError(f"a commit has changed these files since the accept: {some(committed)}", _BY_HAND)
