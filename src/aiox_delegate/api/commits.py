"""The commits of an accept: one for a run, one for each task of a batch, or the same ones asked for later."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.api import accepted_tasks, decision
from aiox_delegate.api.accepted_tasks import AcceptedTask, AcceptedTasks
from aiox_delegate.api.commit_message import default_message, trailer
from aiox_delegate.model import transitions
from aiox_delegate.model.change import Entry, Intent, Uncommitted, branch_name
from aiox_delegate.model.errors import InputError, RepositoryError, some
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import renamed_by_case
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.files import digest
from aiox_delegate.system.git import user_index
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.commit import CommitRefusedError, Planned, commit_all, require_possible, unignored
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tasks import work_kind
from aiox_delegate.tasks.work_kind import Work
from aiox_delegate.tree.observe import Observation

Entries = dict[str, Entry | None]

_LONGEST_COMPLAINT = 1500

_BY_HAND = "commit what you want with git"


def require_usable(message: str | None, *, make_commit: bool) -> None:
    if message is not None and not make_commit:
        problem = "a commit message was given, but no commit was asked for"
        raise InputError(problem, "add --commit, or leave the message out")
    if message is not None and (not message.strip() or "\0" in message):
        problem = "the commit message is empty, or is not text"
        raise InputError(problem, "write one, or leave -m out to have it made from the task")


def entries_of(seen: Observation) -> Entries:
    """The change, and any path that the executor staged or committed in another form than was reviewed."""
    elsewhere = {*seen.end.staged, *(path for paths in seen.standing_commits().values() for path in paths)}
    entries = {delta.path: delta.new for delta in seen.attribution.reviewed}
    others = elsewhere.difference(entries, seen.baseline.dirty, (delta.path for delta in seen.attribution.users))
    return entries | {path: seen.checkout.entry(seen.trees, path) for path in others if path in seen.now.staged}


def obstacle(
    record: Record, git: Git, entries: Entries, dirty: Sequence[str], members: AcceptedTasks, seen: Observation | None
) -> RepositoryError | None:
    """Why these entries and stories cannot be committed as the run's work."""
    nested = list(filter(seen.checkout.owner, entries)) if seen else []
    if nested:
        problem = f"--commit cannot reach into a submodule: {some(nested)}"
        return RepositoryError(problem, "accept without --commit, then commit in the submodule")
    stories = {member.job.story_path for member in members if member.has_news and member.job.story_path}
    stories |= {os.path.relpath(member.state_file, git.root) for member in members if member.state_file}
    mixed = [path for path in dirty if path in entries] + _edited_stories(record, git, stories)
    if mixed:
        problem = f"these files also hold uncommitted work of yours: {some(mixed)}"
        return RepositoryError(problem, "accept without --commit, then commit what you want with git")
    return None


def _edited_stories(record: Record, git: Git, stories: set[str]) -> list[str]:
    """A story that git does not have yet is not among these: it is committed whole."""
    inside = [path for path in stories if not path.startswith("../")]  # A story may be kept outside the repository.
    stories = set(user_index.as_git_spells(git, inside))
    lines = user_index.status(git, untracked="no")
    edited = [line.path for line in lines if line.path in stories and not line.is_newly_added]
    written_by_user = [path for path in edited if not is_own(record.store.home, git.root / path)]
    return written_by_user + user_index.overlooked_edits(git, stories)


def commit(record: Record, run: Run, intent: Intent, members: AcceptedTasks, written: Sequence[Path]) -> str | None:
    """Gives the last commit that was made."""
    git, redactor = Git.discover(run.checkout), Redactor.of(record)
    try:
        made = commit_all(git, _plan_commits(git, intent, members, written, redactor), intent.head)
    except CommitRefusedError as refusal:
        said = redactor.text(refusal.message)[-_LONGEST_COMPLAINT:]
        raise CommitRefusedError(f"the commit was refused: {said}", refusal.hint) from None
    notes = []
    if made.changed_by_hooks:
        notes.append(f"your hooks changed the commit in {some(made.changed_by_hooks)}")
    if made.left_out:
        notes.append(f"your hooks staged other files, which are left uncommitted: {some(dict.fromkeys(made.left_out))}")
    decision.add_notes(record, notes)
    return made.last


def _plan_commits(
    git: Git, intent: Intent, members: AcceptedTasks, written: Sequence[Path], redactor: Redactor
) -> list[Planned]:
    """With a message from the caller, all the work is one commit."""
    inside = [str(path.relative_to(git.root)) for path in written if path.is_relative_to(git.root)]
    stories = unignored(git, user_index.as_git_spells(git, inside))
    if intent.message:
        marker = intent.message.strip().split("\n")[0].strip()
        return [Planned(entries=intent.committed, from_disk=stories, message=intent.message, marker=marker)]
    landed = [member for member in members if member.landed]
    shares = _shares(git, intent, landed) if len(landed) > 1 else [intent.committed]
    plans = []
    for member, entries, own_stories in zip(landed, shares, _story_shares(git, landed, stories), strict=False):
        message = default_message(_work(member, entries, redactor))
        marker = trailer(member.run.name)
        plans.append(Planned(entries=entries, from_disk=own_stories, message=message, marker=marker))
    return plans


def _shares(git: Git, intent: Intent, landed: AcceptedTasks) -> list[Entries]:
    """What each task's commit holds. Together they come to exactly what was accepted."""
    checkout = Checkout({"": git})
    merges = [member.merged for member in landed if member.merged]
    head = {"": intent.head or git.empty_tree()}
    # A task's version of a file that the user has changed since would undo their work for one commit.
    moved = {delta.path for delta in checkout.diff({"": merges[0].parent}, head)}
    shares: list[Entries] = []
    last_share: dict[str, Entries] = {}
    for merged in merges:
        deltas = checkout.diff({"": merged.parent}, {"": merged.commit})
        share = {delta.path: delta.new for delta in deltas if delta.path not in moved}
        shares.append(share)
        last_share |= {delta.path: share for delta in deltas}
    for path, share in last_share.items():
        if path in share and path not in intent.committed:
            share[path] = checkout.entry(head, path)
    for path, entry in intent.committed.items():
        last_share.get(path, shares[-1])[path] = entry
    return shares


def _story_shares(git: Git, landed: AcceptedTasks, stories: Collection[str]) -> list[list[str]]:
    """A file that tells of several tasks goes with the last of them. A blocked task's goes into the last commit."""
    owner: dict[Path, int] = {}
    for position, member in enumerate(landed):
        owner |= dict.fromkeys(accepted_tasks.contents([member]), position)
    shares: list[list[str]] = [[] for _ in landed]
    for path in stories:
        shares[owner.get(git.root / path, -1)].append(path)
    return shares


def _work(member: AcceptedTask, entries: Entries, redactor: Redactor) -> Work:
    task = member.job.task
    return Work(
        run=member.run.name,
        title=redactor.text(task.title),
        task_id=task.id,
        slug=member.run.slug,
        prompt=redactor.text(member.job.prompt),
        task_file=work_kind.text_of(member.run.story, task),
        paths=list(entries),
        criteria=[redactor.text(criterion.text) for criterion in task.criteria],
        report=redactor.text(member.record.message.get() or ""),
    )


def align_index(record: Record, run: Run, intent: Intent) -> None:
    """The user's next commit must not take something that the executor staged and the review never saw."""
    if (end := record.end.get()) is None:
        return
    start = record.baseline.read()
    checkout = Checkout.of(run.root, start.layers)
    # Where git ignores case, it sees a rename by case only once that is staged.
    must_stage = {*end.staged, *renamed_by_case(intent.committed)}.difference(start.dirty)
    staged = {path: entry for path, entry in intent.committed.items() if path in must_stage}
    for prefix, entries in checkout.by_repository(staged).items():
        checkout.gits[prefix].set_entries(entries, None, len(end.trees[""]))


def prepare_late_commit(record: Record, run: Run, intent: Intent, stories: Sequence[Path]) -> None:
    if not intent.may_commit:
        return
    inside = [str(path.relative_to(run.checkout)) for path in stories if path.is_relative_to(run.checkout)]
    digests = {path: digest(run.checkout / path) for path in (*intent.committed, *inside)}
    record.uncommitted.write(Uncommitted(intent, tuple(stories), digests))


def commit_late(record: Record, run: Run, message: str | None) -> None:
    """Makes the commits that an accept without `--commit` would have made. Safe to repeat, also after a crash."""
    left = record.uncommitted.get()
    if left is None:
        problem = f"{run.name} is accepted, and --commit cannot tell its change from other work in the same files"
        raise RepositoryError(problem, _BY_HAND)
    git = Git.discover(run.checkout)
    require_possible(git)
    if git.branch() not in left.intent.branches:
        branch = branch_name(left.intent.branches[-1])
        raise RepositoryError(f"{run.name} was accepted on {branch}", f"switch back to it, or {_BY_HAND}")
    if not left.is_begun:
        _require_unchanged(git, left)
        left = replace(left, intent=replace(left.intent, head=git.resolve("HEAD"), message=message))
        record.uncommitted.write(replace(left, is_begun=True))
    members = accepted_tasks.members(record, run, record.review.read())
    try:
        made = commit(record, run, left.intent, members, left.stories)
    except CommitRefusedError:
        record.uncommitted.write(replace(left, is_begun=False))
        raise
    record.apply(transitions.decided, "accepted", commit=made, branch=run.branch, kept=run.kept)


def _require_unchanged(git: Git, left: Uncommitted) -> None:
    edited = [path for path, accepted in left.digests.items() if digest(git.root / path) != accepted]
    if edited:
        raise RepositoryError(f"these files changed since the accept: {some(edited)}", _BY_HAND)
    then, now = left.intent.head or git.empty_tree(), git.resolve("HEAD") or git.empty_tree()
    committed = [delta.path for delta in Checkout({"": git}).diff({"": then}, {"": now}) if delta.path in left.digests]
    if committed:
        raise RepositoryError(f"a commit has changed these files since the accept: {some(committed)}", _BY_HAND)
