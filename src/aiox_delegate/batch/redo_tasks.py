"""`iterate` on a batch: some tasks get a further attempt, and their dependents are then done again."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.attempt import iterate
from aiox_delegate.attempt.amend_contract import Amendment
from aiox_delegate.attempt.iterate import Correction
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.batch import start_batch
from aiox_delegate.batch.plan_batch import DEFAULT_ATTEMPTS, Ticket
from aiox_delegate.changes import observe, tree_lock
from aiox_delegate.merging import batch_branch
from aiox_delegate.merging.batch_branch import Batch, TaskState
from aiox_delegate.model import caps, graph, transitions
from aiox_delegate.model.errors import InputError, StillRunningError, some
from aiox_delegate.model.job import Turn
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


def redo(record: Record, only: Sequence[str], correction: Correction) -> Launched:
    """Without `only`, it redoes the tasks that are blocked or fail their review, and goes on with those not done."""
    batch = record.read("batch", Batch)
    batch.require_tasks("--only", only)
    with tree_lock.exclusively(record) as run:
        tree_lock.require_undecided(record, run, "superseded")
        states = {state.id: state for state in batch_branch.states(record)}
        chosen = _named(batch, states, only) if only else _in_need(record, batch, states)
        _require_work(run, states, chosen, correction)
        tickets = _renewed_tickets(record, correction.amend)
        start_batch.require_ready(tickets, run.checkout)
        tasks = {name: _newest_attempt(record, states[name]) for name in chosen}
        for task in tasks.values():
            iterate.require_acceptable(task, correction)
        for name, task in tasks.items():
            _save_next_attempt(task, tickets[name], correction)
            record.apply(transitions.batch_taken_up)  # From here on, a crash leaves a batch that can be continued.
        for name in graph.stopped_by(batch.needs, chosen):
            _set_aside(record, states[name])
        run = start_batch.reopen(record, tickets)
    job = next(iter(tickets.values())).job
    job = replace(job, options=replace(job.options, foreground=correction.foreground), warnings=())
    return Launched(run, job, record.read("turn", Turn))


def _named(batch: Batch, states: dict[str, TaskState], only: Sequence[str]) -> list[str]:
    dependents = graph.stopped_by(batch.needs, only)
    for name in only:
        state = states[name]
        if name in dependents:
            problem = f"--only {name}: it depends on another task that you named, so it is redone anyway"
            raise InputError(problem, "leave it out, and correct it afterwards if need be")
        if state.run is None or state.run.decision:
            why = f"it is {state.status}" + (f" ({state.reason})" if state.reason else "")
            raise InputError(f"--only {name}: there is no attempt to build on, as {why}", "name a task that has run")
    return list(dict.fromkeys(only))


def _in_need(record: Record, batch: Batch, states: dict[str, TaskState]) -> list[str]:
    found = []
    for state in states.values():
        if state.run is None:
            continue
        review = record.store.record(state.run.name).get("review", Review)
        if state.status == "blocked" or (state.status == "integrated" and review and review.failures):
            found.append(state.id)
    dependents = graph.stopped_by(batch.needs, found)
    return [name for name in found if name not in dependents]


def _require_work(run: Run, states: dict[str, TaskState], chosen: Sequence[str], correction: Correction) -> None:
    for state in states.values():
        if state.status == "running":
            raise StillRunningError(f"task {state.id} is still running", f"cancel it: aiox-delegate cancel {run.name}")
    if chosen:
        return
    is_unfinished = run.status not in ("completed", "blocked")
    amend = correction.amend
    amends_contract = amend.allow or amend.forbid or amend.criteria or amend.checks or amend.drop_checks
    only_goes_on = not amends_contract and correction == Correction(foreground=correction.foreground, amend=amend)
    if not (is_unfinished and only_goes_on):
        hint = f"name the task to redo with --only: {some(states, 20)}"
        raise InputError(f"no task of {run.name} is blocked or fails its review", hint)


def _renewed_tickets(record: Record, amend: Amendment) -> dict[str, Ticket]:
    """The tasks that start from now on get the new caps, and the settings that the user has mended."""
    tickets = record.read("tickets", dict[str, Ticket])
    sites: dict[Path, Site] = {}
    now, renewed = time.time(), {}
    for name, ticket in tickets.items():
        workdir = ticket.run.workdir
        if workdir not in sites:
            sites[workdir] = iterate.current_site(record, ticket.run, ticket.job)
        job = iterate.with_current_settings(ticket.job, sites[workdir])
        renewed[name] = replace(ticket, job=replace(job, caps=caps.renewed(ticket.job.caps, amend, now)))
    return renewed


def _newest_attempt(batch: Record, state: TaskState) -> Record:
    assert state.run
    return batch.store.record(state.run.name)


def _save_next_attempt(task: Record, ticket: Ticket, correction: Correction) -> None:
    """The scheduler starts the attempt when its turn comes."""
    attempts = correction.attempts or ticket.job.attempts or DEFAULT_ATTEMPTS
    with task.store.lock_tree(task.stored().root):
        _, life_lock, _ = iterate.save_next_attempt(task, observe.seal(task), replace(correction, attempts=attempts))
    os.close(life_lock)


def _set_aside(batch: Record, state: TaskState) -> None:
    """A dependent starts afresh, since what it built on is about to change. Its work stays under its refs."""
    if state.run and state.run.decision is None:
        batch.store.record(state.run.name).apply(transitions.superseded)
