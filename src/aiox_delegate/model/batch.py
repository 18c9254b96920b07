"""What a batch stores about itself and its tasks."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Task

TaskStatus = Literal["pending", "running", "integrated", "blocked", "skipped"]


class Batch(Struct, frozen=True, kw_only=True):
    sources: tuple[str, ...]  # The same files make the same batch.
    needs: dict[str, tuple[str, ...]]  # Of the tasks that are still to do.
    set_aside: dict[str, tuple[TaskStatus, str]]  # Finished or blocked before the batch began, and why.
    order: tuple[str, ...]
    parallel: int
    base: str
    finished: tuple[str, ...] = ()  # Those of `set_aside` that were finished. The other skipped ones are shelved.

    def require_tasks(self, option: str, names: Collection[str]) -> None:
        for name in names:
            if name not in self.order:
                raise InputError(f"{option} {name}: the batch has no such task", choose_from(name, self.order[:60]))


class PlannedTask(Struct, frozen=True):
    """All that is needed to start one task."""

    run: Run
    job: Job
    earlier_tasks: tuple[Task, ...] = ()  # The task as it was before each amendment.

    def asks_for(self, task: Task) -> bool:
        """Whether work done for `task` serves, however its status or its number of attempts has changed since."""
        return any(
            own == replace(task, status=own.status, state=own.state, retry=own.retry, warnings=own.warnings)
            for own in (self.job.task, *self.earlier_tasks)
        )


class PlannedCandidate(Struct, frozen=True):
    """All that is needed to start one candidate of a best-of run."""

    run: Run
    job: Job
    turn: Turn


class Start(Struct, frozen=True):
    """One worker's turn at an attempt. It is saved, so that a new supervisor can go on watching it."""

    number: int = 0
    worker: str | None = None  # None while no order is out.
    work: str | None = None  # The tree that the task's worktree holds. None is the base.
