"""Which commits an accept makes: one for a run, and one for each task of a batch."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from aiox_delegate.decide import accepted_tasks
from aiox_delegate.decide.accepted_tasks import Member, Members
from aiox_delegate.git import commit as commits
from aiox_delegate.git import index_listing
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.commit import Planned
from aiox_delegate.git.runner import Git
from aiox_delegate.model import commit_message
from aiox_delegate.model.change import Entry
from aiox_delegate.model.intent import Intent
from aiox_delegate.store.redactor import Redactor

Entries = dict[str, Entry | None]


def plan(git: Git, intent: Intent, members: Members, written: Sequence[Path], redactor: Redactor) -> list[Planned]:
    """With a message from the caller, all the work is one commit."""
    inside = [str(path.relative_to(git.root)) for path in written if path.is_relative_to(git.root)]
    stories = commits.unignored(git, index_listing.as_git_spells(git, inside))
    if intent.message:
        marker = intent.message.strip().split("\n")[0].strip()
        return [Planned(entries=intent.committed, from_disk=stories, message=intent.message, marker=marker)]
    landed = [member for member in members if member.landed]
    shares = _shares(git, intent, landed) if len(landed) > 1 else [intent.committed]
    plans = []
    for member, entries, own_stories in zip(landed, shares, _story_shares(git, landed, stories), strict=False):
        message = commit_message.message(_work(member, entries, redactor))
        marker = commit_message.trailer(member.run.name)
        plans.append(Planned(entries=entries, from_disk=own_stories, message=message, marker=marker))
    return plans


def _shares(git: Git, intent: Intent, landed: Members) -> list[Entries]:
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


def _story_shares(git: Git, landed: Members, stories: Collection[str]) -> list[list[str]]:
    """A file that tells of several tasks goes with the last of them. A blocked task's goes into the last commit."""
    owner: dict[Path, int] = {}
    for position, member in enumerate(landed):
        owner |= dict.fromkeys(accepted_tasks.contents([member]), position)
    shares: list[list[str]] = [[] for _ in landed]
    for path in stories:
        shares[owner.get(git.root / path, -1)].append(path)
    return shares


def _work(member: Member, entries: Entries, redactor: Redactor) -> commit_message.Work:
    task = member.job.task
    return commit_message.Work(
        run=member.run.name,
        title=redactor.text(task.title),
        task_id=task.id,
        slug=member.run.slug,
        prompt=redactor.text(member.job.prompt),
        task_file=_task_text(member),
        paths=list(entries),
    )


def _task_text(member: Member) -> str:
    """In a JSON file of many tasks, a declared type could be another task's."""
    story = member.run.story
    if story and story.suffix.lower() != ".json":
        with suppress(OSError):
            return story.read_text(encoding="utf-8-sig", errors="replace")
    return member.job.task.body
