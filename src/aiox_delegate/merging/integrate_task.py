"""Merging a batch's task into the batch's branch, one task at a time."""

from aiox_delegate.changes.observe import Observation
from aiox_delegate.merging import batch_branch, merge_and_check
from aiox_delegate.model import transitions
from aiox_delegate.model.job import Check, Job, Turn
from aiox_delegate.model.review import Finding
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


def integrate(record: Record, run: Run, job: Job, seen: Observation) -> list[Finding]:
    """Gives what kept the task out, for its next attempt."""
    assert run.batch
    git, batch = seen.checkout.top, record.store.record(run.batch)
    with record.store.lock(run.batch):
        head, base = batch_branch.branch_head(git, run.batch), record.read("turn", Turn).base or ""
        planned = merge_and_check.plan(
            seen.checkout, base, seen.attribution.reviewed, merge_and_check.trees_of(git, head)
        )
        # The tasks that are already in must go on passing too. Their checks are filed under the commit that holds them.
        promised = (batch.get("checks", dict[str, list[Check]]) or {}).get(head, [])
        passed_here = () if planned.moved else {(check.command, check.folder) for check in job.checks}
        due = [check for check in (*job.checks, *promised) if (check.command, check.folder) not in passed_here]
        problems = list(planned.conflicts)
        if problems := problems or merge_and_check.failing_checks(
            record, run, job, due, seen.checkout, planned.trees, run.root
        ):
            record.write("integration", problems)
            return problems
        commit = git.commit(planned.trees[""], [head], batch_branch.commit_message(run, job.task.title))
        batch.write("checks", {head: promised, commit: list(dict.fromkeys((*promised, *job.checks)))})
        record.apply(transitions.no_further_attempt)
        batch_branch.move_branch(git, run.batch, commit)
    return []
