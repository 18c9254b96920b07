"""What accepting and rejecting share: one decision a run, which a crash cannot leave half made."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.batch import batch_branch, candidates
from aiox_delegate.model import transitions
from aiox_delegate.model.change import Command, Intent, branch_name
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.run import Decision, Run
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.files import digest
from aiox_delegate.system.git import history
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import baseline, free_worktree, observe, safekeeping, worktree
from aiox_delegate.tree.safekeeping import Keeper
from aiox_delegate.verdict import review_run


def require_same_branch(run: Run, intent: Intent) -> None:
    """A decision that was cut short is finished only where it began."""
    if intent.branches and Git.discover(run.checkout).branch() not in intent.branches:
        began_on = branch_name(intent.branches[-1])
        problem = f"{run.name} is half {intent.decision} on {began_on}, and you are now on another branch"
        raise RepositoryError(problem, "switch back, then run the same command again")


def add_notes(record: Record, notes: Sequence[str]) -> None:
    if notes:
        result, shown = record.review.read(), Redactor.of(record).within(notes)
        record.review.write(replace(result, notes=tuple(dict.fromkeys((*shown, *result.notes)))))


def close(
    record: Record,
    decision: Decision,
    *,
    saved: str | None = None,
    commit: str | None = None,
    branch: str | None = None,
) -> review_run.Reviewed:
    run = record.stored()
    keeper = Keeper(record, "accept" if decision == "accepted" else "reject")
    if not run.in_worktree:
        keep_originals(keeper, run)
    kept = safekeeping.summary(record, keeper.by, run.checkout)
    record.apply(transitions.decided, decision, saved=saved, commit=commit, branch=branch, kept=kept)
    return tidy(record)


def keep_originals(keeper: Keeper, run: Run, only: Collection[Path] | None = None) -> None:
    """The copies of the launch go with the decision, and may be all that is left of a file that the executor wrote."""
    review = keeper.record.review.get()
    start, end = keeper.record.baseline.get(), keeper.record.end.get()
    if start is None or end is None:
        return
    changed = {change.path for change in review.changes} if review else set()
    copies = {run.root / path: name for path, name in start.kept.items() if path in end.guarded}
    copies |= {run.root / path: name for path, name in start.verbatim.items() if path in changed}
    wanted = [file for file in copies if only is None or file in only]
    keeper.adopt({file: copies[file] for file in wanted if digest(file) != copies[file]})


def tidy(record: Record) -> review_run.Reviewed:
    """The last step of a decision, and all that repeating one has left to do."""
    run = record.load()
    members = record.attempts()
    if run.is_batch:
        members += _close_batch(record, run)
    if run.decision == "accepted" and any(each.stored().rank for each in members):
        members += candidates.set_rivals_aside(record)
    by: Command = "accept" if run.decision == "accepted" else "reject"
    notes = []
    for member in members:
        own = member.stored()
        if own.decision and not own.next:  # An attempt leaves its worktree to the next.
            notes += free_worktree.after_decision(member, own, by)
        baseline.forget(member)
    add_notes(record, notes)
    record.intent.discard()
    return review_run.publish(record, run, record.review.read())


def _close_batch(record: Record, run: Run) -> list[Record]:
    """Gives its tasks' records."""
    left_out = record.review.read().left_out
    states = batch_branch.states(record)
    landing = {state.id for state in states if state.status == "integrated" and state.id not in left_out}
    members = []
    for task in batch_branch.task_runs(record):
        member = record.store.record(task.name)
        if task.status == "lost":
            observe.clear_leftovers(member, observe.seal(member))
        member.apply(transitions.decided_with_batch, run.decision if task.task_id in landing else "rejected")
        members.append(member)
    _delete_branch(record, batch_branch.branch(run.name), worktree.integrated_ref(run.name))
    return members


def _delete_branch(record: Record, branch: str, integrated: str) -> None:
    """The branch only shows what our own ref holds, unless the user has made it theirs."""
    git = Git.of_objects(record.store.home.parent)
    tip = git.resolve(branch)
    if tip is None:
        return
    if not git.is_ancestor(tip, integrated):
        add_notes(record, [f"{branch_name(branch)} has commits of yours, which did not land, so that branch stays"])
    elif branch not in history.checked_out_branches(git):
        git.set_refs({branch: None})
