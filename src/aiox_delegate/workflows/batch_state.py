"""Where a batch stands. It is read from its branch and its tasks' own records, so no crash can make it untrue."""

from typing import Literal

from msgspec import Struct

from aiox_delegate.model import graph
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.model.run import Run, ref_folder
from aiox_delegate.system.git import Git
from aiox_delegate.system.repo_state import BATCH_BRANCHES
from aiox_delegate.system.store import Record

TaskStatus = Literal["pending", "running", "integrated", "blocked", "skipped"]
_TRAILER = "Delegated-Run: "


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


def branch_head(git: Git, batch: str) -> str:
    head = git.resolve(f"{ref_folder(batch)}integrated")
    if head is None:
        raise RepositoryError(f"the refs of the batch {batch} are gone", "reject it, and start the batch again")
    return head


def move_branch(git: Git, batch: str, commit: str) -> None:
    """The branch is for people to look at. The ref beside it is the one that counts."""
    git.set_refs({f"{ref_folder(batch)}integrated": commit, branch(batch): commit})


def commit_message(run: Run, title: str) -> str:
    return f"{' '.join(title.split())}\n\n{_TRAILER}{run.name}\n"


def integrated_runs(record: Record, base: str) -> list[str]:
    """In the order of their merging."""
    span = f"{base}..{ref_folder(record.name)}integrated"
    bodies = Git(record.store.home.parent).text(
        "log", "--reverse", "--no-show-signature", "--format=%b", span, "--", ok=(0, 128)
    )
    return [line.removeprefix(_TRAILER) for line in bodies.split("\n") if line.startswith(_TRAILER)]


def task_runs(record: Record) -> list[Run]:
    """Every attempt at any of the batch's tasks, newest first."""
    created_ns, found = record.stored().created_ns, []
    for run in record.store.newest_first():
        if not isinstance(run, InputError):
            if run.created_ns < created_ns:
                break
            found += [run] * (run.batch == record.name)
    return found


def task_records(record: Record) -> dict[str, Record]:
    """Each task's latest attempt."""
    return {run.task_id or "": record.store.record(run.name) for run in reversed(task_runs(record))}


def states(record: Record) -> list[TaskState]:
    batch = record.read("batch", Batch)
    runs = {run.task_id: run for run in reversed(task_runs(record))}
    merged = set(integrated_runs(record, batch.base))
    known = {name: TaskState(name, status, None, why) for name, (status, why) in batch.set_aside.items()}
    for name in batch.needs.keys() - known.keys():
        run = runs.get(name)
        if run and run.name in merged:
            known[name] = TaskState(name, "integrated", run)
        elif run and run.status == "running":
            known[name] = TaskState(name, "running", run)
        elif run and run.status == "blocked" and run.decision != "superseded":
            known[name] = TaskState(name, "blocked", run, run.reason)
    stopped = graph.stopped_by(batch.needs, {name for name, state in known.items() if state.status == "blocked"})
    skipped = {name: TaskState(name, "skipped", None, "a task that it depends on is blocked") for name in stopped}
    return [known.get(name) or skipped.get(name) or TaskState(name, "pending", runs.get(name)) for name in batch.order]
