"""Bringing work from a worktree onto a tree that may have moved since."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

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
    record: Record,
    run: Run,
    job: Job,
    checks: Sequence[Check],
    checkout: Checkout,
    start: Trees,
    trees: Trees,
    furnished_from: Path,
) -> list[Finding]:
    """Passes do not compose, so the merged tree is checked itself."""
    # Start-up: this loads the sandbox, which a merge with no checks does not need.
    from aiox_delegate.merging.merged_checks import MergedChecks

    checker = MergedChecks(record, replace(run, root=furnished_from), job, checkout, start)
    return [finding(result) for result in checker.failures(trees, checks)]


def finding(result: CheckResult) -> Finding:
    rule = "check-cannot-start" if result.unconfinable else "fails-merged"  # No attempt is spent on the former.
    return Finding(ITEM, None, f"on the merged tree, {describe(result)}", detail=result.tail, rule=rule)
