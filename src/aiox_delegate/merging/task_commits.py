"""Putting tasks' work on top of each other, one commit a task. This makes commits, and moves no ref."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import batch_branch, merge_and_check
from aiox_delegate.merging.batch_branch import Batch, Merged
from aiox_delegate.model import graph
from aiox_delegate.model.change import Baseline, Delta
from aiox_delegate.model.job import Check, Job, Turn
from aiox_delegate.model.review import Finding, Review
from aiox_delegate.store.records import Record


class TaskCommit(Struct, frozen=True):
    task: str
    checks: tuple[Check, ...]  # Those that must go on passing once the task is in.
    merged: Merged


class Stack(Struct):
    """Commits on a batch's base, and the runs that were taken out or could not be put in."""

    commits: list[TaskCommit]
    turned_back: dict[str, tuple[Finding, ...]] = {}  # By the run's name.


def _promised_checks(task: Record) -> tuple[Check, ...]:
    """A check that the task's review could not run is open there already, and would say no more after a merge."""
    required = [check for check in task.read("job", Job).checks if check.required]
    results = task.read("review", Review).checks if required else ()
    not_run = {(result.command, result.folder) for result in results if result.unconfinable}
    return tuple(check for check in required if (check.command, check.folder) not in not_run)


class Stacker:
    def __init__(self, record: Record, batch: Batch, git: Git) -> None:
        self._record, self._batch, self._git = record, batch, git
        self._base_tree = git.tree_of(batch.base)

    def load(self) -> Stack:
        """The batch's branch as it stands."""
        commits = []
        for merged in batch_branch.merges(self._record, self._batch.base):
            task = self._record.store.record(merged.run)
            commits.append(TaskCommit(task.stored().task_id or "", _promised_checks(task), merged))
        return Stack(commits)

    def head(self, stack: Stack) -> str:
        return stack.commits[-1].merged.commit if stack.commits else self._batch.base

    def add(self, stack: Stack, task: Record) -> None:
        """Adds exactly what the task's review saw."""
        start = task.read("baseline", Baseline)
        checkout = Checkout.of(task.stored().root, start.layers)
        work = checkout.diff(start.trees, task.read("review", Review).trees)
        self._commit(stack, task, checkout, task.read("turn", Turn).base or self._batch.base, work)

    def take_out(self, stack: Stack, tasks: Collection[str]) -> None:
        """Takes out these tasks and their dependents. A later task that conflicts without them is turned back."""
        unwanted = graph.with_dependents(self._batch.needs, tasks)
        first = next((index for index, each in enumerate(stack.commits) if each.task in unwanted), len(stack.commits))
        later = stack.commits[first:]
        del stack.commits[first:]
        checkout = Checkout({"": self._git})
        for each in later:
            if each.task in unwanted:
                continue
            task = self._record.store.record(each.merged.run)
            work = checkout.diff({"": each.merged.parent}, {"": each.merged.tree})
            if not self._commit(stack, task, checkout, each.merged.parent, work):
                unwanted |= graph.with_dependents(self._batch.needs, [each.task])

    def _commit(self, stack: Stack, task: Record, checkout: Checkout, base: str, work: Sequence[Delta]) -> bool:
        parent = self.head(stack)
        target = {"": stack.commits[-1].merged.tree if stack.commits else self._base_tree}
        moved = checkout.diff({"": base}, {"": parent})
        trees, conflicts = merge_and_check.lay_over(checkout, moved, work, target)
        if conflicts:
            stack.turned_back[task.name] = conflicts
            return False
        run, job = task.stored(), task.read("job", Job)
        commit = self._git.commit(trees[""], [parent], batch_branch.commit_message(run, job.task.title))
        merged = Merged(task.name, commit, trees[""], parent)
        stack.commits.append(TaskCommit(run.task_id or "", _promised_checks(task), merged))
        return True
