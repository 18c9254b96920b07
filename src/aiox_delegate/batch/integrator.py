"""Putting tasks' work onto a batch's branch, one commit a task, once the merged tree has passed its checks.

Several merges are checked together. If a check then fails, bisection finds the merge that is to blame.
"""

from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from aiox_delegate.batch import batch_branch
from aiox_delegate.batch.batch_branch import Merged, merges
from aiox_delegate.model import task_order, transitions
from aiox_delegate.model.batch import Batch
from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult, Finding
from aiox_delegate.model.run import TRAILER, Run
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.side_process import SideProcess
from aiox_delegate.verdict import merging
from aiox_delegate.verdict.merging import MergedChecks

Failures = Callable[[Trees, Sequence[Check]], list[CheckResult]]


def _commit_message(run: Run, title: str) -> str:
    return f"{' '.join(title.split())}\n\n{TRAILER}{run.name}\n"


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
    required = [check for check in task.job.read().checks if check.required]
    results = task.review.read().checks if required else ()
    not_run = {(result.command, result.folder) for result in results if result.unconfinable}
    return tuple(check for check in required if (check.command, check.folder) not in not_run)


TakeOut = Callable[[Stack, Sequence[str]], None]


class Stacker:
    """It makes commits, and moves no ref."""

    def __init__(self, record: Record, batch: Batch, git: Git) -> None:
        self._record, self._batch, self._git = record, batch, git
        self._base_tree = git.tree_of(batch.base)

    def load(self) -> Stack:
        """The batch's branch as it stands."""
        commits = []
        for merged in merges(self._record, self._batch.base):
            task = self._record.store.record(merged.run)
            commits.append(TaskCommit(task.stored().task_id or "", _promised_checks(task), merged))
        return Stack(commits)

    def head(self, stack: Stack) -> str:
        return stack.commits[-1].merged.commit if stack.commits else self._batch.base

    def add(self, stack: Stack, task: Record) -> None:
        """Adds exactly what the task's review saw."""
        start = task.baseline.read()
        checkout = Checkout.of(task.stored().root, start.layers)
        work = checkout.diff(start.trees, task.review.read().trees)
        self._commit(stack, task, checkout, task.turn.read().base or self._batch.base, work)

    def take_out(self, stack: Stack, tasks: Collection[str]) -> None:
        """Takes out these tasks and their dependents. A later task that conflicts without them is turned back."""
        unwanted = task_order.with_dependents(self._batch.needs, tasks)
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
                unwanted |= task_order.with_dependents(self._batch.needs, [each.task])

    def _commit(self, stack: Stack, task: Record, checkout: Checkout, base: str, work: Sequence[Delta]) -> bool:
        parent = self.head(stack)
        target = {"": stack.commits[-1].merged.tree if stack.commits else self._base_tree}
        moved = checkout.diff({"": base}, {"": parent})
        trees, conflicts = merging.lay_over(checkout, moved, work, target)
        if conflicts:
            stack.turned_back[task.name] = conflicts
            return False
        run, job = task.stored(), task.job.read()
        commit = self._git.commit(trees[""], [parent], _commit_message(run, job.task.title))
        merged = Merged(task.name, commit, trees[""], parent)
        stack.commits.append(TaskCommit(run.task_id or "", _promised_checks(task), merged))
        return True


class Round(Struct, frozen=True):
    """A stack that has passed the checks that were due."""

    stack: Stack
    was_full: bool


class Integrator:
    def __init__(self, record: Record, batch: Batch, git: Git, life_lock: int) -> None:
        self._record, self._batch, self._git, self._life_lock = record, batch, git, life_lock
        self._stacker = Stacker(record, batch, git)
        self.commits = self._without_superseded(self._stacker.load()).commits
        self._fully_checked = self._count_up_to(record.fully_checked.get())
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
        all_checks = checks_of(stack.commits)
        unchecked = len(stack.commits) - self._fully_checked
        is_full = is_last or task_order.is_full_check_due(len(all_checks), unchecked)
        owed = all_checks if is_full else checks_of(stack.commits[len(self.commits) :])
        if not owed or not unchecked or self._review_ran_them(stack, is_full):
            self._passed = Round(stack, is_full)
        else:
            self._checking = SideProcess(self._round_of_checks(stack, is_full), self._life_lock)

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
            self._record.fully_checked.write(self.head)
        for name, findings in passed.stack.turned_back.items():
            self._record.store.record(name).merge_failures.write(findings)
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

    def _round_of_checks(self, stack: Stack, is_full: bool) -> Callable[[], Round]:
        trusted = self._fully_checked if is_full else len(self.commits)
        newest = self._record.store.record(stack.commits[-1].merged.run)

        def check() -> Round:
            job, start = newest.job.read(), {"": self._git.tree_of(self._batch.base)}
            checker = MergedChecks(newest, newest.stored(), job, Checkout({"": self._git}), start)
            take_out_failing(
                stack,
                trusted=trusted,
                owed_from=0 if is_full else trusted,
                failures=checker.failures,
                take_out=self._stacker.take_out,
            )
            return Round(stack, is_full)

        return check

    def _review_ran_them(self, stack: Stack, is_full: bool) -> bool:
        """Whether the newest task's own review ran the checks that are due, on this very tree and on this machine."""
        top = stack.commits[-1]
        task = self._record.store.record(top.merged.run)
        if task.job.read().options.temporal:
            return False
        review = task.review.read()
        passed = {
            (result.command, result.folder) for result in review.checks if result.exit_code == 0 or result.is_excused
        }
        due = checks_of(stack.commits[0 if is_full else len(self.commits) :])
        return review.trees[""] == top.merged.tree and all((check.command, check.folder) in passed for check in due)

    def _count_up_to(self, commit: str | None) -> int:
        ids = [each.merged.commit for each in self.commits]
        return ids.index(commit) + 1 if commit in ids else 0


def checks_of(commits: Sequence[TaskCommit]) -> list[Check]:
    distinct = {(check.command, check.folder): check for each in commits for check in each.checks}
    return list(distinct.values())


def take_out_failing(stack: Stack, *, trusted: int, owed_from: int, failures: Failures, take_out: TakeOut) -> None:
    """Takes commits out of the stack until its top passes the checks of the commits from `owed_from` on.

    The first `trusted` commits are known to pass together, so the blame falls on a later one.
    """
    suspects: list[CheckResult] = []
    while len(stack.commits) > trusted:
        owed = checks_of(stack.commits[owed_from:])
        top = _trees(stack.commits[-1])
        # The checks that failed a moment ago go first, because a second culprit then costs no full round.
        suspects = failures(top, _needed_for(suspects, stack.commits[owed_from:])) or failures(top, owed)
        if not suspects:
            return
        culprit, shown = _blame(stack.commits, trusted, owed_from, suspects, failures)
        stack.turned_back[culprit.merged.run] = tuple(map(merging.merge_finding, shown))
        take_out(stack, [culprit.task])


def _blame(
    commits: Sequence[TaskCommit], trusted: int, owed_from: int, suspects: list[CheckResult], failures: Failures
) -> tuple[TaskCommit, list[CheckResult]]:
    """The first commit with which one of the failing checks fails, and how it fails there."""
    found = {len(commits) - 1: suspects}

    def fails_with(index: int) -> bool:
        due = _needed_for(suspects, commits[owed_from : index + 1])  # A later task's check may need its code.
        found[index] = failures(_trees(commits[index]), due)
        return bool(found[index])

    first = task_order.first_to_fail(trusted, len(commits), fails_with)
    return commits[first], found[first]


def _needed_for(results: Sequence[CheckResult], commits: Sequence[TaskCommit]) -> list[Check]:
    """The checks that gave these results, each after those that its own task runs first, whose output it may need."""
    wanted = {(result.command, result.folder) for result in results}
    needed: list[Check] = []
    for commit in commits:
        for number, check in enumerate(commit.checks, 1):
            if (check.command, check.folder) in wanted:
                wanted.remove((check.command, check.folder))
                needed += commit.checks[:number]
    return list(dict.fromkeys(needed))


def _trees(commit: TaskCommit) -> Trees:
    return {"": commit.merged.tree}
