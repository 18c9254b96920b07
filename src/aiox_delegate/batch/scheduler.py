"""A batch's supervisor. It only starts tasks; each task's own supervisor retries it and merges it."""

import time

import psutil  # noqa: F401
from msgspec.structs import replace

from aiox_delegate.attempt import detach, follow_run, start_run

# psutil, `integration` and `supervise` are loaded here so that no task's supervisor, forked from this one, has to.
from aiox_delegate.batch import review_batch
from aiox_delegate.batch.plan_batch import Ticket
from aiox_delegate.changes import leftovers, observe
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import (
    batch_branch,
    integrate_task,  # noqa: F401
)
from aiox_delegate.merging.batch_branch import Batch
from aiox_delegate.model import graph, transitions
from aiox_delegate.model.errors import AioxError, some
from aiox_delegate.model.execution import total
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.text import one_line
from aiox_delegate.process import atomic_files, confine, supervise_process
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling

_PATIENCE_SECONDS = 15


def schedule(record: Record, life_lock: int) -> None:
    try:
        _Scheduler(record).run_to_the_end()
    except (AioxError, OSError) as error:
        record.apply(transitions.troubled, str(error))


class _Scheduler:
    def __init__(self, record: Record) -> None:
        self.record, self.run = record, record.stored()
        self.batch = record.read("batch", Batch)
        self.tickets = record.read("tickets", dict[str, Ticket])
        self.git = Git.discover(self.run.checkout)
        states = batch_branch.states(record)
        self.earlier = {state.id: state.run for state in states}
        self.integrated = {state.id for state in states if state.status == "integrated"}
        self.live = {
            state.id: record.store.record(state.run.name) for state in states if state.run and state.status == "running"
        }
        self.restarted: set[str] = set()
        pending = {state.id for state in states if state.status == "pending"}
        self.waiting = [name for name in graph.longest_chain_first(self.batch.needs) if name in pending]

    def say(self, text: str) -> None:
        run_dir.note_decision(self.record, self.run, text, self.run.log.name)

    def run_to_the_end(self) -> None:
        with self.record.store.lock(self.run.name):  # Only now is there a batch to remove the branch again.
            batch_branch.move_branch(self.git, self.run.name, batch_branch.branch_head(self.git, self.run.name))
        if any(ticket.job.checks for ticket in self.tickets.values()):
            confine.mechanism()  # Tried once here, and not by each task.
        while not supervise_process.Supervision.cancelled:
            self._start_what_is_ready()
            if not self.live:
                break
            while not (supervise_process.Supervision.cancelled or self._collect()):
                time.sleep(0.005)
        for task in self.live.values():
            follow_run.interrupt(task)
        for task in self.live.values():
            follow_run.wait(task, _PATIENCE_SECONDS)
        self._finish()

    def _start_what_is_ready(self) -> None:
        for name in list(self.waiting):
            if len(self.live) >= self.batch.parallel:
                return
            scope = self.tickets[name].job.scope.allowed
            is_locked = (graph.collide(scope, self.tickets[other].job.scope.allowed) for other in self.live)
            if self.integrated.issuperset(self.batch.needs[name]) and not any(is_locked):
                self.waiting.remove(name)
                self.live[name] = self._start(name)
                self.say(f"{name}: started as {self.live[name].name}")

    def _start(self, name: str) -> Record:
        store, ticket, earlier = self.record.store, self.tickets[name], self.earlier[name]
        if earlier and earlier.decision is None:
            task = store.record(earlier.name)
            leftovers.clear_leftovers(task, observe.seal(task))
            is_current = ticket.asks_for(task.read("job", Job).task) and earlier.root.is_dir()
            if task.stored().status == "completed" and is_current:  # Only its review or its merge was cut short.
                detach.detach(task, atomic_files.acquire(task.life_lock), start_run.SUPERVISE)
                return task
            task.apply(transitions.superseded)
        turn = Turn(base=batch_branch.branch_head(self.git, self.run.name), last_attempt=ticket.job.attempts)
        launched = start_run.start_in_worktree(store, replace(ticket.run, batch=self.run.name), ticket.job, turn)
        return store.record(launched.run.name)

    def _collect(self) -> bool:
        """Whether a task has ended."""
        ended = {}
        for name, task in list(self.live.items()):
            if not task.is_live():
                self.live[name] = task.latest()
                if self.live[name].name == task.name:
                    ended[name] = self.live.pop(name)
        merged = batch_branch.integrated_runs(self.record, self.batch.base) if ended else []
        for name, task in ended.items():
            if task.name in merged:
                self.integrated.add(name)
                self.say(f"{name}: integrated")
            else:
                self._settle(name, task)
        supervise_process.reap_orphans()
        return bool(ended)

    def _settle(self, name: str, task: Record) -> None:
        """A task whose supervisor was killed is not to blame, and gets one more start."""
        run = leftovers.clear_leftovers(task, observe.seal(task))
        reason = run.reason or run.status
        if run.status in ("lost", "completed") and name not in self.restarted:
            self.restarted.add(name)
            self.earlier[name] = run
            self.waiting.insert(0, name)
            self.say(f"{name}: its supervisor died")
            return
        if run.status != "blocked":
            self.record.write("given-up", batch_branch.given_up(self.record) | {run.name: reason})
        self.say(f"{name}: blocked: {one_line(reason)}")

    def _finish(self) -> None:
        blocked = [state.id for state in batch_branch.states(self.record) if state.status == "blocked"]
        cancelled = supervise_process.Supervision.cancelled
        usage = total([each.usage for each in batch_branch.task_runs(self.record)])
        run = self.record.apply(
            transitions.batch_ended, blocked_tasks=some(blocked, 20), was_cancelled=cancelled, usage=usage
        )
        self.say(f"the batch is {run.status}")
        if not cancelled:
            review_run.keep(self.record, review_batch.review(self.record, run, Ruling()))
