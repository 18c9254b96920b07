"""Bringing a worktree's or a batch's accepted change onto the user's tree, as that is now."""

import os
from collections.abc import Sequence
from pathlib import Path

from aiox_delegate.attempt import start_run
from aiox_delegate.changes import baseline
from aiox_delegate.changes.observe import Observation
from aiox_delegate.changes.safekeeping import Keeper, files_above
from aiox_delegate.decide.accepted_tasks import Members
from aiox_delegate.git import operations
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import merge_and_check
from aiox_delegate.merging.merge_and_check import Landing
from aiox_delegate.model.change import Delta
from aiox_delegate.model.errors import RepositoryError, ReviewFailedError, some
from aiox_delegate.model.intent import Intent
from aiox_delegate.model.job import Turn
from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.spelling import folded
from aiox_delegate.reports import short_report
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record


def plan(
    record: Record, run: Run, seen: Observation | None, result: Review, members: Members
) -> tuple[Landing, list[str]]:
    """The merge, checked if the tree has moved, and the user's uncommitted files. Changes nothing."""
    mend = f"redo it on the new base: aiox-delegate iterate {run.name}"
    if run.kind == "batch":
        mend = "fix your tree and accept again, or reject the batch and run it again on the new base"
    elif seen is None:
        raise RepositoryError(f"the worktree of {run.name} is gone, and no work was saved from it", mend)
    start_run.require_vacant(record.store, run.checkout)
    git = Git.discover(run.checkout)
    operations.require_none(git)
    surveyed = baseline.survey_for(record.store, run, git)
    checkout, target, base = surveyed.checkout, surveyed.trees(), record.read("turn", Turn).base or ""
    work = seen.attribution.reviewed if seen else checkout.diff({"": base}, result.trees)
    planned = merge_and_check.plan(seen.checkout if seen else checkout, base, work, {"": target[""]})
    if planned.conflicts:
        record.write("integration", planned.conflicts)
        conflicts = some(f"{each.path} {each.message}" for each in planned.conflicts)
        raise RepositoryError(f"nothing was changed, because {conflicts}", mend)
    _require_room(run.checkout, planned.deltas)
    problems = _check_if_moved(record, run, checkout, planned, members)
    if problems:
        record.write("integration", problems)
        first = problems[0]
        raise ReviewFailedError(f"not accepted: {short_report.describe(first)}: {first.detail[-600:]}", mend)
    checkout.pin(run.ref("merged"), planned.trees)
    return planned, [*surveyed.dirty, *surveyed.overlooked(target)]


def _require_room(root: Path, deltas: Sequence[Delta]) -> None:
    """A file that git ignores here is in no tree, so the merge did not see it."""
    # On a disk that ignores case, a file that is renamed by case would otherwise stand in its own way.
    removed = {folded(str(root / delta.path)) for delta in deltas if delta.new is None}
    in_the_way = []
    for delta in deltas:
        if delta.old is None and any(folded(str(file)) not in removed for file in _standing_at(root, delta.path)):
            in_the_way.append(delta.path)
    if in_the_way:
        raise RepositoryError(f"ignored files are in the way: {some(in_the_way)}", "move them, then accept again")


def _standing_at(root: Path, path: str) -> list[Path]:
    """A file of that name, the files in a folder of that name, or a file where one of its folders must be."""
    place = root / path
    above = files_above(root, [path])
    if above:
        return above[:1]
    if place.is_dir() and not place.is_symlink():
        return [file for file in place.rglob("*") if not file.is_dir()]
    return [place] if os.path.lexists(place) else []


def _check_if_moved(record: Record, run: Run, checkout: Checkout, planned: Landing, members: Members) -> list[Finding]:
    landed = [member for member in members if member.landed]
    exempt = {path for member in members for path in member.job.guarded_files}
    if not landed or all(path in exempt or is_own(record.store.home, run.checkout / path) for path in planned.moved):
        return []
    checks = [check for member in landed for check in member.passing_checks]
    start = checkout.without(planned.trees, planned.deltas)
    problems = merge_and_check.failing_checks(
        record, run, landed[0].job, checks, checkout, start, planned.trees, run.checkout
    )
    current = baseline.survey_for(record.store, run, checkout.top).trees()
    edited = {delta.path for delta in checkout.diff(start, current)}
    if any(delta.path in edited for delta in planned.deltas):
        raise RepositoryError("your tree changed while the merged result was checked", "run the accept again")
    return problems


def write_out(keeper: Keeper, run: Run, intent: Intent) -> None:
    keeper.write_out(_checkout(run), {delta.path: delta.new for delta in intent.deltas}, intent.trees)


def take_back(keeper: Keeper, run: Run, intent: Intent) -> None:
    checkout, entries = _checkout(run), {delta.path: delta.old for delta in intent.deltas}
    checkout.write_out(entries, checkout.without(intent.trees, intent.deltas))
    keeper.take_back()


def _checkout(run: Run) -> Checkout:
    return Checkout({"": Git.discover(run.checkout)})
