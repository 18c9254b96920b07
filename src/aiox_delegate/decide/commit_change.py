"""What an accept does to the user's index and branch."""

import os
from collections.abc import Sequence
from pathlib import Path

from aiox_delegate.changes.observe import Observation
from aiox_delegate.decide import close_decision, plan_commits
from aiox_delegate.decide.accepted_tasks import Members
from aiox_delegate.git import commit as commits
from aiox_delegate.git import index_listing, overlooked, status
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.commit import CommitRefusedError
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline, Entry, Snapshot
from aiox_delegate.model.errors import InputError, RepositoryError, some
from aiox_delegate.model.intent import Intent
from aiox_delegate.model.run import Run
from aiox_delegate.model.spelling import renamed_by_case
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor

Entries = dict[str, Entry | None]
_LONGEST_COMPLAINT = 1500


def entries_of(seen: Observation) -> Entries:
    """The change, and any path that the executor staged or committed in another form than was reviewed."""
    elsewhere = {*seen.end.staged, *(path for paths in seen.standing_commits().values() for path in paths)}
    entries = {delta.path: delta.new for delta in seen.attribution.reviewed}
    others = elsewhere.difference(entries, seen.baseline.dirty, (delta.path for delta in seen.attribution.users))
    return entries | {path: seen.checkout.entry(seen.trees, path) for path in others if path in seen.now.staged}


def require_usable(message: str | None, *, make_commit: bool) -> None:
    if message is not None and not make_commit:
        problem = "a commit message was given, but no commit was asked for"
        raise InputError(problem, "add --commit, or leave the message out")
    if message is not None and (not message.strip() or "\0" in message):
        problem = "the commit message is empty, or is not text"
        raise InputError(problem, "write one, or leave -m out to have it made from the task")


def obstacle(
    record: Record, git: Git, entries: Entries, dirty: Sequence[str], members: Members, seen: Observation | None
) -> RepositoryError | None:
    """Why these entries and stories cannot be committed as the run's work."""
    if nested := [path for path in entries if seen and seen.checkout.owner(path)]:
        problem = f"--commit cannot reach into a submodule: {some(nested)}"
        return RepositoryError(problem, "accept without --commit, then commit in the submodule")
    stories = {member.job.story_path for member in members if member.has_news and member.job.story_path}
    stories |= {os.path.relpath(member.sprint_file, git.root) for member in members if member.sprint_file}
    mixed = [path for path in dirty if path in entries] + _edited_stories(record, git, stories)
    if mixed:
        problem = f"these files also hold uncommitted work of yours: {some(mixed)}"
        return RepositoryError(problem, "accept without --commit, then commit what you want with git")
    return None


def _edited_stories(record: Record, git: Git, stories: set[str]) -> list[str]:
    """A story that git does not have yet is not among these: it is committed whole."""
    inside = [path for path in stories if not path.startswith("../")]  # A story may be kept outside the repository.
    stories = set(index_listing.as_git_spells(git, inside))
    lines = status.read(git, untracked="no")
    edited = [line.path for line in lines if line.path in stories and not line.is_newly_added]
    written_by_user = [path for path in edited if not is_own(record.store.home, git.root / path)]
    return written_by_user + overlooked.edited(git, stories)


def commit(record: Record, run: Run, intent: Intent, members: Members, written: Sequence[Path]) -> str | None:
    """Gives the last commit that was made."""
    git, redactor = Git.discover(run.checkout), Redactor.of(record)
    try:
        made = commits.commit_all(git, plan_commits.plan(git, intent, members, written, redactor), intent.head)
    except CommitRefusedError as refusal:
        said = redactor.text(refusal.message)[-_LONGEST_COMPLAINT:]
        raise CommitRefusedError(f"the commit was refused: {said}", refusal.hint) from None
    notes = []
    if made.changed_by_hooks:
        notes.append(f"your hooks changed the commit in {some(made.changed_by_hooks)}")
    if made.left_out:
        notes.append(f"your hooks staged other files, which are left uncommitted: {some(dict.fromkeys(made.left_out))}")
    close_decision.add_notes(record, notes)
    return made.last


def align_index(record: Record, run: Run, intent: Intent) -> None:
    """The user's next commit must not take something that the executor staged and the review never saw."""
    if (end := record.get("end", Snapshot)) is None:
        return
    start = record.read("baseline", Baseline)
    checkout = Checkout.of(run.root, start.layers)
    # Where git ignores case, it sees a rename by case only once that is staged.
    must_stage = {*end.staged, *renamed_by_case(intent.committed)}.difference(start.dirty)
    staged = {path: entry for path, entry in intent.committed.items() if path in must_stage}
    for prefix, entries in checkout.by_repository(staged).items():
        checkout.gits[prefix].set_entries(entries, None, len(end.trees[""]))
