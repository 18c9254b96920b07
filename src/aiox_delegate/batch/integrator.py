"""The scheduler's merging: finished tasks go onto the batch's branch once the merged tree has passed its checks."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import batch_branch, check_merges
from aiox_delegate.merging.batch_branch import FULLY_CHECKED, Batch
from aiox_delegate.merging.task_commits import Stack, Stacker
from aiox_delegate.model import schedule_rules, transitions
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Review
from aiox_delegate.process.side_process import SideProcess
from aiox_delegate.store.records import Record


class Round(Struct, frozen=True):
    """A stack that has passed the checks that were due."""

    stack: Stack
    was_full: bool


class Integrator:
    def __init__(self, record: Record, batch: Batch, git: Git, life_lock: int) -> None:
        self._record, self._batch, self._git, self._life_lock = record, batch, git, life_lock
        self._stacker = Stacker(record, batch, git)
        self.commits = self._without_superseded(self._stacker.load()).commits
        self._fully_checked = self._count_up_to(record.get(FULLY_CHECKED, str))
        self._checking: SideProcess[Round] | None = None
        self._passed: Round | None = None
        batch_branch.move_branch(git, record.name, batch.base, self.head)

    @property
    def head(self) -> str:
        return self._stacker.head(Stack(self.commits))

    @property
    def is_busy(self) -> bool:
        return bool(self._checking or self._passed)

    @property
    def owes_full_check(self) -> bool:
        return self._fully_checked < len(self.commits)

    def begin(self, arrivals: Sequence[Record], *, is_last: bool) -> None:
        """Merges the arrivals together. `poll` gives the outcome."""
        stack = Stack(list(self.commits))
        for task in arrivals:
            self._stacker.add(stack, task)
        all_checks = check_merges.checks_of(stack.commits)
        unchecked = len(stack.commits) - self._fully_checked
        is_full = is_last or schedule_rules.is_full_check_due(len(all_checks), unchecked)
        owed = all_checks if is_full else check_merges.checks_of(stack.commits[len(self.commits) :])
        if not owed or not unchecked or self._review_ran_them(stack, is_full):
            self._passed = Round(stack, is_full)
        else:
            self._checking = SideProcess(self._weeding(stack, is_full), self._life_lock)

    def poll(self) -> Stack | None:
        """The branch's new state, once a round has ended and is on record."""
        if self._checking and self._checking.has_ended():
            checking, self._checking = self._checking, None
            self._passed = checking.result()
        passed, self._passed = self._passed, None
        if passed is None:
            return None
        self.commits = passed.stack.commits
        batch_branch.move_branch(self._git, self._record.name, self._batch.base, self.head)
        if passed.was_full:
            self._fully_checked = len(self.commits)
            self._record.write(FULLY_CHECKED, self.head)
        for name, findings in passed.stack.turned_back.items():
            self._record.store.record(name).write("integration", findings)
        return passed.stack

    def stop(self, seconds: float) -> None:
        if self._checking:
            self._checking.stop(seconds)

    def _without_superseded(self, stack: Stack) -> Stack:
        """`iterate` only marks the runs that it replaces. Whatever cannot stay without them is done again too."""
        records = {each.task: self._record.store.record(each.merged.run) for each in stack.commits}
        self._stacker.take_out(stack, [name for name, task in records.items() if task.stored().decision])
        for name in records.keys() - {each.task for each in stack.commits}:
            if records[name].stored().decision is None:
                records[name].apply(transitions.superseded)
        return stack

    def _weeding(self, stack: Stack, is_full: bool) -> Callable[[], Round]:
        trusted = self._fully_checked if is_full else len(self.commits)
        newest = self._record.store.record(stack.commits[-1].merged.run)

        def weed() -> Round:
            from aiox_delegate.merging.merged_checks import MergedChecks  # Start-up: many batches have no checks.

            job, start = newest.read("job", Job), {"": self._git.tree_of(self._batch.base)}
            checker = MergedChecks(newest, newest.stored(), job, Checkout({"": self._git}), start)
            check_merges.weed(
                stack,
                trusted=trusted,
                owed_from=0 if is_full else trusted,
                failures=checker.failures,
                take_out=self._stacker.take_out,
            )
            return Round(stack, is_full)

        return weed

    def _review_ran_them(self, stack: Stack, is_full: bool) -> bool:
        """Whether the newest task's own review ran the checks that are due, on this very tree and on this machine."""
        top = stack.commits[-1]
        task = self._record.store.record(top.merged.run)
        if task.read("job", Job).options.temporal:
            return False
        review = task.read("review", Review)
        passed = {
            (result.command, result.folder) for result in review.checks if result.exit_code == 0 or result.is_excused
        }
        due = check_merges.checks_of(stack.commits[0 if is_full else len(self.commits) :])
        return review.trees[""] == top.merged.tree and all((check.command, check.folder) in passed for check in due)

    def _count_up_to(self, commit: str | None) -> int:
        ids = [each.merged.commit for each in self.commits]
        return ids.index(commit) + 1 if commit in ids else 0
