"""Landing exactly the change that was reviewed, and telling its story so."""

from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.changes import observe, tree_lock, undo_index
from aiox_delegate.changes.observe import Observation
from aiox_delegate.changes.safekeeping import Keeper
from aiox_delegate.decide import accepted_tasks, apply_to_checkout, close_decision, commit_change, late_commit
from aiox_delegate.git import commit as commits
from aiox_delegate.git.commit import CommitRefusedError
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import branch_name
from aiox_delegate.model.errors import AioxError, RepositoryError, ReviewFailedError, ReviewOpenError, some
from aiox_delegate.model.intent import Intent
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.process import atomic_files
from aiox_delegate.reports import batch_hints, remedies
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import assess, read_change, review_run, unlanded
from aiox_delegate.verdict.assess import Ruling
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
    commit_change.require_usable(message, make_commit=make_commit)
    with tree_lock.exclusively(record) as run:
        if run.decision == "accepted":
            if make_commit and run.commit is None:
                late_commit.commit(record, run, message)
            return close_decision.tidy(record)
        intent = tree_lock.require_undecided(record, run, "accepted")
        if intent:
            if make_commit and not intent.may_commit:
                problem = f"{run.name} is half accepted, by an accept without --commit that was cut short"
                raise RepositoryError(problem, "accept it again without --commit, then commit with git")
            close_decision.require_same_branch(run, intent)
            return _finish(Keeper(record, "accept"), run, intent, make_commit)
        earlier = record.get("review", Review)
        result, seen = _passing_review(record, run, ruling or Ruling(), judge, rerun)
        members = accepted_tasks.members(record, run, result)
        intent = replace(_intend(record, run, result, seen, members, make_commit), message=message)
        intent = replace(intent, notes=tuple(unlanded.to_install_after_accept(record, seen, intent)))
        before = accepted_tasks.contents(members) if make_commit else {}
        review_run.keep(record, result)
        record.write("intent", intent)
        keeper = Keeper(record, "accept")
        if seen and not run.in_worktree:
            undo_index.keep_staged(keeper, seen.checkout, seen.now, intent.committed)
        try:
            return _finish(keeper, run, intent, make_commit)
        except CommitRefusedError:
            _take_back(keeper, run, intent, members, before, earlier)
            raise


def _passing_review(
    record: Record, run: Run, ruling: Ruling, judge: str | None, rerun: bool
) -> tuple[Review, Observation | None]:
    if run.kind == "batch":
        from aiox_delegate.batch import review_batch  # Start-up: a run's accept does not load batches.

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
    earlier = record.get("review", Review)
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
        again = remedies.next_step(run.name, run, result) or f"aiox-delegate iterate {run.name}"
        if run.kind == "batch":
            again = batch_hints.remedy(run.name, run, result)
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
    members: accepted_tasks.Members,
    make_commit: bool,
) -> Intent:
    """This holds every step that can still refuse, and changes nothing."""
    intent = Intent(decision="accepted", at=atomic_files.now())
    accepted_tasks.require_possible(members, intent.at)
    dirty: list[str] = []
    if run.kind == "batch" or run.in_worktree:
        planned, dirty = apply_to_checkout.plan(record, run, seen, result, members)
        committed = {delta.path: delta.new for delta in planned.deltas}
        branches = (Git.discover(run.checkout).branch(),)
        intent = replace(intent, deltas=planned.deltas, trees=planned.trees, committed=committed, branches=branches)
    elif seen:
        intent = replace(intent, committed=commit_change.entries_of(seen), branches=(seen.now.states[""].branch,))
        dirty = [*seen.baseline.dirty, *seen.baseline.overlooked]
    if not (make_commit or intent.branches):  # The run was made outside git.
        return intent
    git = Git.discover(run.checkout)
    if make_commit:
        commits.require_possible(git)
    obstacle = commit_change.obstacle(record, git, intent.committed, dirty, members, seen)
    if obstacle and make_commit:
        raise obstacle
    return replace(intent, may_commit=obstacle is None, head=git.resolve("HEAD"))


def _finish(keeper: Keeper, run: Run, intent: Intent, make_commit: bool) -> Reviewed:
    record = keeper.record
    members = accepted_tasks.members(record, run, record.read("review", Review))
    if intent.deltas:
        apply_to_checkout.write_out(keeper, run, intent)
        record.write("intent", replace(intent, deltas=()))  # From here on, the files are the user's to edit.
    written = accepted_tasks.write(record.store, members, intent.at)
    made = commit_change.commit(record, run, intent, members, written) if make_commit else None
    if not (make_commit or run.in_worktree):
        commit_change.align_index(record, run, intent)
    if not make_commit:
        late_commit.prepare(record, run, intent, written)
    close_decision.add_notes(record, intent.notes)
    branch = branch_name(intent.branches[-1]) if intent.branches else None
    return close_decision.close(record, "accepted", commit=made, branch=branch)


def _take_back(
    keeper: Keeper,
    run: Run,
    intent: Intent,
    members: accepted_tasks.Members,
    before: dict[Path, bytes],
    earlier: Review | None,
) -> None:
    """A hook refused the commit, so nothing is accepted."""
    record = keeper.record
    if intent.deltas:
        record.write("intent", intent)
        apply_to_checkout.take_back(keeper, run, intent)
    accepted_tasks.put_back(members, before)
    record.discard("intent")
    if earlier:
        review_run.keep(record, earlier)
