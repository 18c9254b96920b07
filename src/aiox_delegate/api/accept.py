"""Landing exactly the change that was reviewed, and telling its story so.

Work from a worktree or a batch is merged onto the user's tree as that is now, and checked again if it has moved.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.api import accepted_tasks, commits, decision
from aiox_delegate.api.accepted_tasks import AcceptedTasks
from aiox_delegate.batch import review_batch
from aiox_delegate.model.change import Delta, Intent, branch_name
from aiox_delegate.model.errors import AioxError, RepositoryError, ReviewFailedError, ReviewOpenError, some
from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import folded
from aiox_delegate.run import start_run
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record
from aiox_delegate.system import files
from aiox_delegate.system.git import commit, history
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.commit import CommitRefusedError
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import baseline, observe, undo
from aiox_delegate.tree.observe import Observation
from aiox_delegate.tree.safekeeping import Keeper, files_above
from aiox_delegate.verdict import assess, merging, next_step, read_change, review_run, unlanded
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.merging import Landing
from aiox_delegate.verdict.reports import short_report
from aiox_delegate.verdict.review_run import Reviewed


class NotAcceptedError(AioxError):
    """The review, which it carries, does not let the change land."""

    reviewed: Reviewed


class _Failing(NotAcceptedError, ReviewFailedError):
    pass


class _Open(NotAcceptedError, ReviewOpenError):
    pass


def accept(
    record: Record,
    ruling: Ruling | None = None,
    *,
    make_commit: bool = False,
    message: str | None = None,
    judge: str | None = None,
    rerun: bool = False,
) -> Reviewed:
    """Lands the change and updates its story. Safe to repeat, also after a crash."""
    commits.require_usable(message, make_commit=make_commit)
    with observe.exclusively(record) as run:
        if run.decision == "accepted":
            if make_commit and run.commit is None:
                commits.commit_late(record, run, message)
            return decision.tidy(record)
        intent = observe.require_undecided(record, run, "accepted")
        if intent:
            if make_commit and not intent.may_commit:
                problem = f"{run.name} is half accepted, by an accept without --commit that was cut short"
                raise RepositoryError(problem, "accept it again without --commit, then commit with git")
            decision.require_same_branch(run, intent)
            return _finish(Keeper(record, "accept"), run, intent, make_commit)
        earlier = record.review.get()
        result, seen = _passing_review(record, run, ruling or Ruling(), judge, rerun)
        members = accepted_tasks.members(record, run, result)
        intent = replace(_intend(record, run, result, seen, members, make_commit), message=message)
        intent = replace(intent, notes=tuple(unlanded.to_install_after_accept(record, seen, intent)))
        before = accepted_tasks.contents(members) if make_commit else {}
        review_run.keep(record, result)
        record.intent.write(intent)
        keeper = Keeper(record, "accept")
        if seen and not run.in_worktree:
            undo.keep_staged(keeper, seen.checkout, seen.now, intent.committed)
        try:
            return _finish(keeper, run, intent, make_commit)
        except CommitRefusedError:
            _take_back(keeper, run, intent, members, before, earlier)
            raise


def _passing_review(
    record: Record, run: Run, ruling: Ruling, judge: str | None, rerun: bool
) -> tuple[Review, Observation | None]:
    if run.is_batch:
        result, seen = review_batch.review(record, run, ruling, judge=judge, rerun=rerun), None
    else:
        result, seen = _fresh_review(record, run, ruling, judge, rerun)
    if result.verdict != "pass":
        refusal = _refusal(run, result)
        refusal.reviewed = review_run.described(record, run, result)
        raise refusal
    return result, seen


def _fresh_review(
    record: Record, run: Run, ruling: Ruling, judge: str | None, rerun: bool
) -> tuple[Review, Observation | None]:
    earlier = record.review.get()
    seen = assess.observed(record, run)
    _require_unchanged(run, seen, earlier)
    evidence = read_change.read(record, run, seen)
    evidence, plain = assess.assess(record, evidence, Ruling(), judge=judge, rerun=rerun)
    review_run.conclude(record, evidence, plain)
    evidence, result = assess.assess(record, evidence, ruling, judge=judge, rerun=rerun)
    if result.verdict == "pass" and result.checks:  # The user may have edited a file while the checks ran.
        seen = assess.observed(record, run)
        _require_unchanged(run, seen, result)
    return result, seen


def _require_unchanged(run: Run, seen: Observation | None, earlier: Review | None) -> None:
    if seen is None:
        return
    seen.require_in_reach()
    start, end, now = seen.states("")
    if now.branch not in (start.branch, end.branch):
        raise observe.switched(end, now)
    if earlier and earlier.trees and earlier.trees != seen.trees:
        changed = some(delta.path for delta in seen.checkout.diff(earlier.trees, seen.trees))
        problem = f"these files changed since the review: {changed}"
        raise RepositoryError(problem, f"review it again: aiox-review {run.name}")


def _refusal(run: Run, result: Review) -> NotAcceptedError:
    if result.verdict == "fail":
        again = next_step.for_a_task(run.name, run, result) or f"aiox-delegate iterate {run.name}"
        if run.is_batch:
            again = next_step.remedy(run.name, run, result)
        hint = f"run `{again}`, or override it with --waive PATH|ITEM --reason TEXT"
        return _Failing(f"not accepted: {', '.join(result.ids('fail'))} failed", hint)
    ids = some(result.to_settle, 20)
    hint = f"read `aiox-delegate diff {run.name}`, then attest by id what you have verified: {ids}"
    if result.doubts:
        hint += "; `all` does not settle a doubt"
    return _Open(f"not accepted: {', '.join(result.ids('open'))} still open", hint)


def _intend(
    record: Record,
    run: Run,
    result: Review,
    seen: Observation | None,
    members: accepted_tasks.AcceptedTasks,
    make_commit: bool,
) -> Intent:
    """This holds every step that can still refuse, and changes nothing."""
    intent = Intent(decision="accepted", at=files.now())
    accepted_tasks.require_possible(members, intent.at)
    dirty: list[str] = []
    if run.lands_by_merge:
        planned, dirty = _plan_landing(record, run, seen, result, members)
        committed = {delta.path: delta.new for delta in planned.deltas}
        branches = (Git.discover(run.checkout).branch(),)
        intent = replace(intent, deltas=planned.deltas, trees=planned.trees, committed=committed, branches=branches)
    elif seen:
        intent = replace(intent, committed=commits.entries_of(seen), branches=(seen.now.states[""].branch,))
        dirty = [*seen.baseline.dirty, *seen.baseline.overlooked]
    if not (make_commit or intent.branches):  # The run was made outside git.
        return intent
    git = Git.discover(run.checkout)
    if make_commit:
        commit.require_possible(git)
    obstacle = commits.obstacle(record, git, intent.committed, dirty, members, seen)
    if obstacle and make_commit:
        raise obstacle
    return replace(intent, may_commit=obstacle is None, head=git.resolve("HEAD"))


def _finish(keeper: Keeper, run: Run, intent: Intent, make_commit: bool) -> Reviewed:
    record = keeper.record
    members = accepted_tasks.members(record, run, record.review.read())
    if intent.deltas:
        _write_out(keeper, run, intent)
        record.intent.write(replace(intent, deltas=()))  # From here on, the files are the user's to edit.
    written = accepted_tasks.write(record.store, members, intent.at)
    made = commits.commit(record, run, intent, members, written) if make_commit else None
    if not (make_commit or run.in_worktree):
        commits.align_index(record, run, intent)
    if not make_commit:
        commits.prepare_late_commit(record, run, intent, written)
    decision.add_notes(record, [*accepted_tasks.closing_notes(members), *intent.notes])
    branch = branch_name(intent.branches[-1]) if intent.branches else None
    return decision.close(record, "accepted", commit=made, branch=branch)


def _take_back(
    keeper: Keeper,
    run: Run,
    intent: Intent,
    members: accepted_tasks.AcceptedTasks,
    before: dict[Path, bytes],
    earlier: Review | None,
) -> None:
    """A hook refused the commit, so nothing is accepted."""
    record = keeper.record
    if intent.deltas:
        record.intent.write(intent)
        _take_files_back(keeper, run, intent)
    accepted_tasks.put_back(members, before)
    record.intent.discard()
    if earlier:
        review_run.keep(record, earlier)


def _plan_landing(
    record: Record, run: Run, seen: Observation | None, result: Review, members: AcceptedTasks
) -> tuple[Landing, list[str]]:
    """The merge, checked if the tree has moved, and the user's uncommitted files. Changes nothing."""
    mend = f"redo it on the new base: aiox-delegate iterate {run.name}"
    if run.is_batch:
        mend = "fix your tree and accept again, or reject the batch and run it again on the new base"
    elif seen is None:
        raise RepositoryError(f"the worktree of {run.name} is gone, and no work was saved from it", mend)
    start_run.require_vacant(record.store, run.checkout)
    git = Git.discover(run.checkout)
    history.require_none(git)
    surveyed = baseline.survey_for(record.store, run, git)
    checkout, target, base = surveyed.checkout, surveyed.trees(), record.turn.read().base or ""
    work = seen.attribution.reviewed if seen else checkout.diff({"": base}, result.trees)
    planned = merging.plan_merge(seen.checkout if seen else checkout, base, work, {"": target[""]})
    if planned.conflicts:
        record.merge_failures.write(planned.conflicts)
        conflicts = some(f"{each.path} {each.message}" for each in planned.conflicts)
        raise RepositoryError(f"nothing was changed, because {conflicts}", mend)
    _require_room(run.checkout, planned.deltas)
    problems = _check_if_moved(record, run, checkout, planned, members)
    if problems:
        record.merge_failures.write(tuple(problems))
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


def _check_if_moved(
    record: Record, run: Run, checkout: Checkout, planned: Landing, members: AcceptedTasks
) -> list[Finding]:
    landed = [member for member in members if member.landed]
    exempt = {path for member in members for path in member.job.guarded_files}
    if not landed or all(path in exempt or is_own(record.store.home, run.checkout / path) for path in planned.moved):
        return []
    checks = [check for member in landed for check in member.passing_checks]
    start = checkout.without(planned.trees, planned.deltas)
    problems = merging.failing_checks(record, run, landed[0].job, checks, checkout, start, planned.trees, run.checkout)
    current = baseline.survey_for(record.store, run, checkout.top).trees()
    edited = {delta.path for delta in checkout.diff(start, current)}
    if any(delta.path in edited for delta in planned.deltas):
        raise RepositoryError("your tree changed while the merged result was checked", "run the accept again")
    return problems


def _write_out(keeper: Keeper, run: Run, intent: Intent) -> None:
    keeper.write_out(_checkout(run), {delta.path: delta.new for delta in intent.deltas}, intent.trees)


def _take_files_back(keeper: Keeper, run: Run, intent: Intent) -> None:
    checkout, entries = _checkout(run), {delta.path: delta.old for delta in intent.deltas}
    checkout.write_out(entries, checkout.without(intent.trees, intent.deltas))
    keeper.take_back()


def _checkout(run: Run) -> Checkout:
    return Checkout({"": Git.discover(run.checkout)})
