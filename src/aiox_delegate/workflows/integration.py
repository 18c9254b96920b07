"""Merging a batch's task into the batch's branch, one task at a time."""

from aiox_delegate.checklist.evidence import Observation
from aiox_delegate.model.job import Check, Job, Turn
from aiox_delegate.model.review import Finding
from aiox_delegate.model.run import Run
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import batch_state, landing


def integrate(record: Record, run: Run, job: Job, seen: Observation) -> list[Finding]:
    """Gives what kept the task out, for its next attempt."""
    assert run.batch
    checkout, batch = seen.checkout, record.store.record(run.batch)
    with record.store.lock(run.batch):
        head, base = batch_state.branch_head(checkout.top, run.batch), record.read("turn", Turn).base or ""
        planned = landing.plan(
            checkout, base, seen.attribution.reviewed, {"": checkout.top.text("rev-parse", f"{head}^{{tree}}")}
        )
        problems = list(planned.conflicts)
        if not problems:
            # The tasks that are already in must go on passing too.
            promised = batch.get("checks", list[Check]) or []
            passed_here = () if planned.moved else {(check.command, check.folder) for check in job.checks}
            due = [check for check in (*job.checks, *promised) if (check.command, check.folder) not in passed_here]
            problems = landing.failing_checks(record, run, job, due, checkout, planned.trees, run.root)
        if problems:
            record.write("integration", problems)
            return problems
        commit = checkout.top.commit(planned.trees[""], [head], batch_state.commit_message(run, job.task.title))
        batch_state.move_branch(checkout.top, run.batch, commit)
        batch.write("checks", list(dict.fromkeys((*promised, *job.checks))))
    return []
