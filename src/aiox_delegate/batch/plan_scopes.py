"""`--plan-scope` in a batch. Every pass comes before any work, since the scopes decide what may run side by side."""

import os
import time
from functools import partial

from msgspec.structs import replace

from aiox_delegate.attempt import narrow_scope
from aiox_delegate.batch.plan_batch import Ticket
from aiox_delegate.merging import batch_branch
from aiox_delegate.merging.batch_branch import Batch
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.process.side_process import SideProcess
from aiox_delegate.process.supervise_process import Supervision
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record

_PATIENCE_SECONDS = 15
_TICK_SECONDS = 0.02


def narrow_tickets(record: Record, life_lock: int) -> None:
    """Rewrites the tickets of the tasks that have not begun."""
    tickets = record.read("tickets", dict[str, Ticket])
    waiting = [name for name, ticket in tickets.items() if ticket.job.options.plan_scope]
    if not waiting:
        return
    begun = {state.id for state in batch_branch.states(record) if state.run}
    waiting = [name for name in waiting if name not in begun]
    # The ledger grants money to a run, and these passes all belong to the batch's own.
    has_cost_cap = any(ticket.job.caps.cost_usd is not None for ticket in tickets.values())
    at_once = 1 if has_cost_cap else record.read("batch", Batch).parallel
    working: dict[str, SideProcess[Job]] = {}
    try:
        while (waiting or working) and not Supervision.cancelled:
            if waiting and len(working) < at_once:
                name = waiting.pop(0)
                working[name] = SideProcess(partial(_narrow, record, name, tickets[name]), life_lock)
            for name in [name for name, side in working.items() if side.has_ended()]:
                tickets[name] = replace(tickets[name], job=working.pop(name).result())
            time.sleep(_TICK_SECONDS)
    finally:
        for side in working.values():
            side.stop(_PATIENCE_SECONDS)
        record.write("tickets", tickets)


def _narrow(record: Record, name: str, ticket: Ticket) -> Job:
    """The pass reads the user's checkout, since the task has no worktree yet."""
    batch = record.stored()
    workdir = batch.checkout / ticket.run.workdir.relative_to(ticket.run.root)
    run = replace(batch, provider=ticket.run.provider, workdir=workdir, token=os.urandom(8).hex())
    job, outcome = narrow_scope.narrow(record, run, ticket.job, Turn(), f"plan-scope-{ticket.run.slug}")
    run_dir.note_decision(record, batch, f"{name}: {outcome}", batch.log.name)
    return job
