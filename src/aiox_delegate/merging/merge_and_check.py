"""Bringing work from a worktree onto a tree that may have moved since."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from aiox_delegate.calls import run_check, worktree_setup
from aiox_delegate.changes import scratch_copy
from aiox_delegate.evidence import gather
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.merge import merge
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import Finding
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
    merged = merge(checkout, moved, [delta for delta in work if not checkout.owner(delta.path)])
    conflicts = dict.fromkeys(merged.conflicts, "conflicts with a change made since the launch")
    conflicts |= {
        each.path: "a change inside a submodule cannot leave a worktree" for each in work if checkout.owner(each.path)
    }
    trees = checkout.overlay(target, merged.entries)
    return Landing(
        trees=trees,
        deltas=tuple(checkout.diff(target, trees)),
        moved=tuple(delta.path for delta in moved),
        conflicts=tuple(Finding(ITEM, path, message) for path, message in conflicts.items()),
    )


def failing_checks(
    record: Record, run: Run, job: Job, checks: Sequence[Check], checkout: Checkout, trees: Trees, furnished_from: Path
) -> list[Finding]:
    """Passes do not compose, so the merged tree is checked itself."""
    required = [check for check in checks if check.required]
    if not required:
        return []
    with scratch_copy.scratch(record.store, checkout, trees, furnished_from) as copy:
        worktree_setup.set_up(record, run, job, copy.root)
        results = [run_check.run(record, run, job, check, copy.root, "merged") for check in gather.distinct(required)]
    failed = (result for result in results if result.exit_code)
    return [Finding(ITEM, None, f"on the merged tree, {describe(result)}", detail=result.tail) for result in failed]
