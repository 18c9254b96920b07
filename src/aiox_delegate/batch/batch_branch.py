"""Where a batch stands. It is read from its branch and its tasks' own records, so no crash can make it untrue."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from aiox_delegate.model import task_order
from aiox_delegate.model.batch import Batch, TaskStatus
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.run import TRAILER, Run, ref_folder
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.repo_state import BATCH_BRANCHES
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree.worktree import holds_uncommitted_work, integrated_ref

BEHIND_BLOCKED = "a task that it depends on is blocked"
_OUR_ADDRESS = "<aiox-delegate@localhost>"


class TaskState(Struct, frozen=True):
    id: str
    status: TaskStatus
    run: Run | None = None
    reason: str | None = None
    skipped_as: Literal["finished", "shelved", "held-up"] | None = None


class Merged(Struct, frozen=True):
    """The commit that brought one task's work onto the batch's branch."""

    run: str
    commit: str
    tree: str
    parent: str


def branch(batch: str) -> str:
    return BATCH_BRANCHES + ref_folder(batch).split("/")[2]


def move_branch(git: Git, batch: str, base: str, commit: str) -> None:
    """Moves the ref that counts, and with it the branch, which is only there for people to look at."""
    refs: dict[str, str | None] = {integrated_ref(batch): commit}
    if _may_move_branch(git, batch, base):
        refs[branch(batch)] = commit
    git.set_refs(refs)


def _may_move_branch(git: Git, batch: str, base: str) -> bool:
    listed = git.text("for-each-ref", "--format=%(objectname) %(committeremail) %(worktreepath)", branch(batch))
    if not listed:
        return not holds_uncommitted_work(git, base)  # `git push --all` would send it.
    tip, committer, *checked_out_in = listed.split(" ", 2)
    has_users_commit = tip != base and committer != _OUR_ADDRESS
    return not (checked_out_in or has_users_commit)


def merges(record: Record, base: str, head: str | None = None) -> list[Merged]:
    """The merges up to `head`, by default the batch's newest, in their order. Dependencies come first."""
    span = f"{base}..{head or integrated_ref(record.name)}"
    git = Git.of_objects(record.store.home.parent)
    log = git.text("log", "--reverse", "--no-show-signature", "--format=%H %T %P %b", span, "--", ok=(0, 128))
    found = []
    for line in filter(None, log.split("\n")):
        commit, tree, parent, body = line.split(" ", 3)
        found.append(Merged(body.removeprefix(TRAILER), commit, tree, parent))
    return found


def task_runs(record: Record) -> list[Run]:
    """Every attempt at any of the batch's tasks, oldest first. A damaged one counts as never made."""
    found: dict[str, Run] = {}
    for member in record.members():
        name: str | None = member.name
        while name and name not in found:  # An attempt may have ended, and the next begun, since they were listed.
            try:
                found[name] = record.store.record(name).load()
            except InputError:
                break
            name = found[name].next
    return sorted(found.values(), key=lambda run: run.created_ns)


def given_up(record: Record) -> dict[str, str]:
    """Runs that ended with no verdict on their task, which the scheduler will not start again, and why."""
    return record.given_up.get() or {}


def states(record: Record) -> list[TaskState]:
    batch = record.batch.read()
    newest = {run.task_id: run for run in task_runs(record)}
    merged = {each.run for each in merges(record, batch.base)}
    abandoned = given_up(record)
    known = {name: _set_aside(batch, name) for name in batch.set_aside}
    for name in batch.needs.keys() - known.keys():
        state = _told_by_run(name, newest.get(name), merged, abandoned)
        if state:
            known[name] = state
    blocked = {name for name, state in known.items() if state.status == "blocked"}
    for name in task_order.stopped_by(batch.needs, blocked) - known.keys():
        known[name] = TaskState(name, "skipped", None, BEHIND_BLOCKED, "held-up")
    is_scheduled = record.is_live()
    return [known.get(name) or _unfinished(name, newest.get(name), is_scheduled) for name in batch.order]


def _set_aside(batch: Batch, name: str) -> TaskState:
    status, reason = batch.set_aside[name]
    if status != "skipped":
        return TaskState(name, status, None, reason)
    return TaskState(name, status, None, reason, "finished" if name in batch.finished else "shelved")


def _told_by_run(name: str, run: Run | None, merged: Collection[str], abandoned: dict[str, str]) -> TaskState | None:
    if run is None:
        return None
    if run.name in merged:
        return TaskState(name, "integrated", run)
    if run.status == "running":
        return TaskState(name, "running", run)
    if run.decision == "superseded":
        return None
    if run.status == "blocked" or run.name in abandoned:
        return TaskState(name, "blocked", run, abandoned.get(run.name, run.reason))
    return None


def _unfinished(name: str, run: Run | None, is_scheduled: bool) -> TaskState:
    awaits_merge = is_scheduled and run is not None and run.status == "completed" and run.decision is None
    return TaskState(name, "running" if awaits_merge else "pending", run)
