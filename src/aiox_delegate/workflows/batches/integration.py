"""Merging a batch's task into the batch's branch, one task at a time."""

from aiox_delegate.checklist.evidence import Observation
from aiox_delegate.model.job import Check, Job, Turn
from aiox_delegate.model.review import Finding
from aiox_delegate.model.run import Run
from aiox_delegate.system.store import Record
from aiox_delegate.workflows.batches import batch_state
from aiox_delegate.workflows.decisions import landing


def integrate(record: Record, run: Run, job: Job, seen: Observation) -> list[Finding]:
    """Gives what kept the task out, for its next attempt."""
    assert run.batch
    git, batch = seen.checkout.top, record.store.record(run.batch)
    with record.store.lock(run.batch):
        head, base = batch_state.branch_head(git, run.batch), record.read("turn", Turn).base or ""
        planned = landing.plan(seen.checkout, base, seen.attribution.reviewed, landing.trees_of(git, head))
        # The tasks that are already in must go on passing too. Their checks are filed under the commit that holds them.
        promised = (batch.get("checks", dict[str, list[Check]]) or {}).get(head, [])
        passed_here = () if planned.moved else {(check.command, check.folder) for check in job.checks}
        due = [check for check in (*job.checks, *promised) if (check.command, check.folder) not in passed_here]
        problems = list(planned.conflicts)
        if problems := problems or landing.failing_checks(
            record, run, job, due, seen.checkout, planned.trees, run.root
        ):
            record.write("integration", problems)
            return problems
        commit = git.commit(planned.trees[""], [head], batch_state.commit_message(run, job.task.title))
        batch.write("checks", {head: promised, commit: list(dict.fromkeys((*promised, *job.checks)))})
        record.update(looping=False)
        batch_state.move_branch(git, run.batch, commit)
    return []
