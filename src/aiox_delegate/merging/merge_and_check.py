"""Bringing work from a worktree onto a tree that may have moved since."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.calls import worktree_setup
from aiox_delegate.changes import scratch_copy
from aiox_delegate.evidence import gather
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.merge import merge
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult, Finding
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.verdict.items.checks import describe

ITEM = "integration"


class Landing(Struct, frozen=True, kw_only=True):
    trees: Trees  # The merged result.
    deltas: tuple[Delta, ...]  # From the target to it.
    moved: tuple[str, ...]  # The paths in which the target has left the base.
    conflicts: tuple[Finding, ...]


def trees_of(git: Git, commit: str) -> Trees:
    return {"": git.tree_of(commit)}


def plan(checkout: Checkout, base: str, work: Sequence[Delta], target: Trees) -> Landing:
    moved = checkout.diff({"": base}, {"": target[""]})
    trees, conflicts = lay_over(checkout, moved, work, target)
    return Landing(
        trees=trees,
        deltas=tuple(checkout.diff(target, trees)),
        moved=tuple(delta.path for delta in moved),
        conflicts=conflicts,
    )


def lay_over(
    checkout: Checkout, moved: Sequence[Delta], work: Sequence[Delta], target: Trees
) -> tuple[Trees, tuple[Finding, ...]]:
    """Gives the target with all of the work that fits, and a finding for each path that does not."""
    merged = merge(checkout, moved, [delta for delta in work if not checkout.owner(delta.path)])
    conflicts = []
    for path in dict.fromkeys(merged.conflicts):
        conflicts.append(Finding(ITEM, path, "conflicts with a change made since the launch", rule="conflict"))
    for delta in work:
        if checkout.owner(delta.path):
            problem = "a change inside a submodule cannot leave a worktree"
            conflicts.append(Finding(ITEM, delta.path, problem, rule="conflict"))
    return checkout.overlay(target, merged.entries), tuple(conflicts)


def failing_checks(
    record: Record, run: Run, job: Job, checks: Sequence[Check], checkout: Checkout, trees: Trees, furnished_from: Path
) -> list[Finding]:
    """Passes do not compose, so the merged tree is checked itself."""
    checker = Checker(record, replace(run, root=furnished_from), job, checkout)
    return [finding(result) for result in checker.failures(trees, checks)]


def finding(result: CheckResult) -> Finding:
    return Finding(ITEM, None, f"on the merged tree, {describe(result)}", detail=result.tail, rule="fails-merged")


class Checker:
    """Runs checks on merged trees, with the installed dependencies of one run's tree."""

    def __init__(self, record: Record, run: Run, job: Job, checkout: Checkout) -> None:
        self._record, self._run, self._job, self._checkout = record, run, job, checkout
        self._results = Results(record, run, job, checkout)

    def failures(self, trees: Trees, checks: Sequence[Check]) -> list[CheckResult]:
        required = gather.distinct(check for check in checks if check.required)
        if required and self._job.config.worktree.setup:
            results = self._after_setup(trees, required)
        else:
            results = [self._results.run(trees, check, "merged") for check in required]
        return [result for result in results if result.exit_code]

    def _after_setup(self, trees: Trees, checks: Sequence[Check]) -> list[CheckResult]:
        """Another task may have added a dependency, so the project's setup has to run on the merged tree."""
        record, run, job = self._record, self._run, self._job
        with scratch_copy.scratch(record.store, self._checkout, trees, run.root) as copy:
            there = replace(run, root=copy.root)
            worktree_setup.set_up(record, there, job, Git.discover(copy.root), is_users_code=False)
            results = Results(record, run, job, self._checkout, furnished_from=copy.root)
            return [results.run(trees, check, "merged") for check in checks]
