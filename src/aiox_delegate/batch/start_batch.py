"""Starting a batch, or taking it up again."""

from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.attempt import reserve_run, start_run
from aiox_delegate.attempt.detach import detach
from aiox_delegate.batch.plan_batch import BatchPlan, Ticket
from aiox_delegate.changes import starting_point
from aiox_delegate.merging import batch_branch
from aiox_delegate.merging.batch_branch import Batch
from aiox_delegate.model import transitions
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import slug_of
from aiox_delegate.process import atomic_files
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store


def start_batch(planned: BatchPlan) -> Run:
    """Returns at once. The same files, while their batch is undecided, continue it."""
    site, store = planned.site, Store.near(planned.site.workdir)
    start_run.require_enabled(site.project.config)
    for ticket in {ticket.run.provider: ticket for ticket in planned.tickets.values()}.values():
        start_run.require_ready(ticket.job, ticket.run.provider, site.root)
    with store.lock_tree(site.root, seconds=10):
        record = _unfinished(store, planned)
        if record and record.is_live():
            return record.load()
        record, lock = (record, _take_up(record, planned)) if record else _begin(store, planned)
        detach(record, lock, "aiox_delegate.batch.scheduler:schedule")
    run = transitions.still_supervised(record.stored())
    run_dir.publish_batch(record, run)
    return run


def _begin(store: Store, planned: BatchPlan) -> tuple[Record, int]:
    site = planned.site
    assert site.git
    slug = slug_of(planned.options.slug or f"batch-{Path(planned.batch.sources[0]).stem}") or "batch"
    prototype = replace(start_run.unnamed_run(site, planned.options, slug, "batch"), kind="batch")
    with reserve_run.reserved(store, prototype) as (record, run, lock):
        base = starting_point.starting_commit(store, run, site.git, uncommitted=planned.options.allow_dirty)
        site.git.set_refs({batch_branch.integrated_ref(run.name): base})
        run_dir.put(run, run.log.name, "")
        record.write("turn", Turn(base=base))
        record.write("tickets", planned.tickets)
        record.write("batch", replace(planned.batch, base=base))
        record.write("run", run)
    return record, lock


def _unfinished(store: Store, planned: BatchPlan) -> Record | None:
    """The undecided batch of these files, unless a task that it has merged now asks for something else."""
    for run in store.newest_first():
        if isinstance(run, Run) and run.kind == "batch" and run.decision is None and run.checkout == planned.site.root:
            record = store.record(run.name)
            if record.read("batch", Batch).sources != planned.batch.sources:
                continue
            if record.has("intent"):
                raise RepositoryError(f"{run.name} is half accepted", f"finish it: aiox-review {run.name} --accept")
            before = record.read("tickets", dict[str, Ticket])
            begun = [state for state in batch_branch.states(record) if state.status in ("integrated", "running")]
            tickets = planned.tickets
            if all(each.id in tickets and tickets[each.id].asks_for(before[each.id].job.task) for each in begun):
                return record
            if run.status == "running" or any(state.status == "running" for state in begun):
                raise RepositoryError(
                    f"{run.name} is running these files as they were", f"aiox-delegate cancel {run.name}"
                )
            return None
    return None


def _take_up(record: Record, planned: BatchPlan) -> int:
    if record.stored().status == "blocked":  # It ran to its end, so asking again means trying the blocked tasks again.
        for state in batch_branch.states(record):
            if state.status == "blocked" and state.run:
                record.store.record(state.run.name).apply(transitions.superseded)
    lock = atomic_files.acquire(record.life_lock)
    record.discard("given-up")
    record.discard("review")
    record.write("tickets", planned.tickets)
    record.write("batch", replace(planned.batch, base=record.read("batch", Batch).base))
    record.apply(transitions.batch_taken_up)
    return lock
