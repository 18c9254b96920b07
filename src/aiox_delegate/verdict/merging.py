"""Bringing work from a worktree onto a tree that may have moved since."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks import worktree_setup
from aiox_delegate.checks.results import Results
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult, Finding
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.merge import merge
from aiox_delegate.system.git.runner import Git
from aiox_delegate.verdict.evidence import deciding_run, gather
from aiox_delegate.verdict.evidence.trials import TrialRunner
from aiox_delegate.verdict.items.checks import describe

ITEM = "integration"


class Landing(Struct, frozen=True, kw_only=True):
    trees: Trees  # The merged result.
    deltas: tuple[Delta, ...]  # From the target to it.
    moved: tuple[str, ...]  # The paths in which the target has left the base.
    conflicts: tuple[Finding, ...]


def trees_of(git: Git, commit: str) -> Trees:
    return {"": git.tree_of(commit)}


def plan_merge(checkout: Checkout, base: str, work: Sequence[Delta], target: Trees) -> Landing:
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
    record: Record,
    run: Run,
    job: Job,
    checks: Sequence[Check],
    checkout: Checkout,
    start: Trees,
    trees: Trees,
    extras_from: Path,
) -> list[Finding]:
    """Passes do not compose, so the merged tree is checked itself."""
    checker = MergedChecks(record, replace(run, root=extras_from), job, checkout, start)
    return [merge_finding(result) for result in checker.failures(trees, checks)]


def merge_finding(result: CheckResult) -> Finding:
    rule = "check-cannot-start" if result.unconfinable else "fails-merged"  # No attempt is spent on the former.
    return Finding(ITEM, None, f"on the merged tree, {describe(result)}", detail=result.tail, rule=rule)


# Running checks on merged trees, through the cache of results.


class MergedChecks:
    """The checks see the installed dependencies of one run's tree. `start` is the tree before any of the work."""

    def __init__(self, record: Record, run: Run, job: Job, checkout: Checkout, start: Trees) -> None:
        self._record, self._run, self._job, self._checkout, self._start = record, run, job, checkout, start
        self._results = Results(record, run, job, checkout)

    def failures(self, trees: Trees, checks: Sequence[Check]) -> list[CheckResult]:
        required = tuple(gather.distinct(check for check in checks if check.required))
        if not required:
            return []
        with self._results_for(trees) as results, TrialRunner(results) as runner:
            # The baseline is asked only for a check that may fail as it did there.
            baseline = deciding_run.at_baseline(self._start, required)
            before = runner.run(baseline) if any(check.no_worse for check in required) else TrialResults.by([])
            main = Trial(label="merged", trees=trees, checks=required)
            after = deciding_run.settled(runner, main, before)
            found = deciding_run.compared(results, self._checkout.top, main, after, baseline, before)
        return [result for result in found if result.unconfinable or result.fails_the_change]

    @contextmanager
    def _results_for(self, trees: Trees) -> Iterator[Results]:
        """Another task may have added a dependency, so the project's setup has to run on the merged tree."""
        record, run, job = self._record, self._run, self._job
        if not job.config.worktree.setup:
            yield self._results
            return
        with worktree_setup.set_up_copy(record, run, job, self._checkout.top, trees[""]) as root:
            yield Results(record, run, job, self._checkout, extras_from=root)
