"""Where a batch stands. It is read from its branch and its tasks' own records, so no crash can make it untrue."""

from typing import Literal

from msgspec import Struct

from aiox_delegate.git.repo_state import BATCH_BRANCHES, checked_out_branches
from aiox_delegate.git.runner import Git
from aiox_delegate.model import graph
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.model.run import TRAILER, Run, ref_folder
from aiox_delegate.store.records import Record

TaskStatus = Literal["pending", "running", "integrated", "blocked", "skipped"]


class Batch(Struct, frozen=True, kw_only=True):
    sources: tuple[str, ...]  # The same files make the same batch.
    needs: dict[str, tuple[str, ...]]  # Of the tasks that are still to do.
    set_aside: dict[str, tuple[TaskStatus, str]]  # Finished or blocked before the batch began, and why.
    order: tuple[str, ...]
    parallel: int
    base: str


class TaskState(Struct, frozen=True):
    id: str
    status: TaskStatus
    run: Run | None = None
    reason: str | None = None


def branch(batch: str) -> str:
    return BATCH_BRANCHES + ref_folder(batch).split("/")[2]


def integrated_ref(batch: str) -> str:
    return f"{ref_folder(batch)}integrated"


def branch_head(git: Git, batch: str) -> str:
    head = git.resolve(integrated_ref(batch))
    if head is None:
        raise RepositoryError(f"the refs of the batch {batch} are gone", "reject it, and start the batch again")
    return head


def move_branch(git: Git, batch: str, commit: str) -> None:
    """The branch is for people to look at, and stands still while they do. The ref beside it is the one that counts."""
    shown = {} if branch(batch) in checked_out_branches(git) else {branch(batch): commit}
    git.set_refs({integrated_ref(batch): commit, **shown})


def commit_message(run: Run, title: str) -> str:
    return f"{' '.join(title.split())}\n\n{TRAILER}{run.name}\n"


def integrated_runs(record: Record, base: str) -> list[str]:
    """In the order of their merging."""
    span = f"{base}..{integrated_ref(record.name)}"
    bodies = Git(record.store.home.parent).text(
        "log", "--reverse", "--no-show-signature", "--format=%b", span, "--", ok=(0, 128)
    )
    return [line.removeprefix(TRAILER) for line in bodies.split("\n") if line.startswith(TRAILER)]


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
    return record.get("given-up", dict[str, str]) or {}


def states(record: Record) -> list[TaskState]:
    batch, abandoned = record.read("batch", Batch), given_up(record)
    runs = {run.task_id: run for run in task_runs(record)}
    merged = set(integrated_runs(record, batch.base))
    known = {name: TaskState(name, status, None, why) for name, (status, why) in batch.set_aside.items()}
    for name in batch.needs.keys() - known.keys():
        run = runs.get(name)
        if run and run.name in merged:
            known[name] = TaskState(name, "integrated", run)
        elif run and run.status == "running":
            known[name] = TaskState(name, "running", run)
        elif run and (run.name in abandoned or (run.status == "blocked" and run.decision != "superseded")):
            known[name] = TaskState(name, "blocked", run, abandoned.get(run.name, run.reason))
    stopped = graph.stopped_by(batch.needs, {name for name, state in known.items() if state.status == "blocked"})
    skipped = {name: TaskState(name, "skipped", None, "a task that it depends on is blocked") for name in stopped}
    return [known.get(name) or skipped.get(name) or TaskState(name, "pending", runs.get(name)) for name in batch.order]
