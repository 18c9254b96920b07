"""What accepting, rejecting and iterating share: one decision a run, which a crash cannot leave half made."""

from aiox_delegate.changes import baseline, leftovers, observe
from aiox_delegate.git import repo_state
from aiox_delegate.git.runner import Git
from aiox_delegate.model import transitions
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Decision, Run
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run


def keep_current_work(record: Record, run: Run) -> None:
    """Before finishing a decision that was cut short, since the user may have edited its files meanwhile."""
    surveyed = observe.survey(record.store, run, Git.discover(run.checkout))
    trees = surveyed.trees()
    surveyed.checkout.pin(run.ref(f"before-finishing-{trees[''][:12]}"), trees)


def close(
    record: Record, decision: Decision, *, saved: str | None = None, commit: str | None = None
) -> review_run.Reviewed:
    record.apply(transitions.decided, decision, saved=saved, commit=commit)
    return tidy(record)


def tidy(record: Record) -> review_run.Reviewed:
    """The last step of a decision, and all that repeating one has left to do."""
    run = record.load()
    members = record.attempts()
    if run.kind == "batch":
        from aiox_delegate.merging import batch_branch

        left_out = record.read("review", Review).left_out
        for task in batch_branch.task_runs(record):
            members.append(member := record.store.record(task.name))
            if task.status == "lost":
                leftovers.clear_leftovers(member, observe.seal(member))
            member.apply(transitions.decided_with_batch, "rejected" if task.task_id in left_out else run.decision)
        git = Git.discover(run.checkout)
        if batch_branch.branch(run.name) not in repo_state.checked_out_branches(git):
            git.set_refs({batch_branch.branch(run.name): None})
    if run.decision == "accepted" and any(each.stored().rank for each in members):
        from aiox_delegate.batch import candidates  # Start-up: most runs have no rivals.

        members += candidates.set_rivals_aside(record)
    for member in members:
        baseline.forget(member)
    record.discard("intent")
    return review_run.publish(record, run, record.read("review", Review))
