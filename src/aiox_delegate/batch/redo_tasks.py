"""`iterate` on a batch: some tasks get a further attempt, and their dependents are then done again."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.batch import batch_branch, start_batch
from aiox_delegate.batch.batch_branch import TaskState
from aiox_delegate.batch.plan_batch import DEFAULT_ATTEMPTS
from aiox_delegate.model import caps, task_order, transitions
from aiox_delegate.model.batch import Batch, PlannedTask
from aiox_delegate.model.errors import InputError, StillRunningError, choose_from, some
from aiox_delegate.model.job import Job, Launched
from aiox_delegate.model.run import Run
from aiox_delegate.run import iterate_run
from aiox_delegate.run.iterate_run import Correction
from aiox_delegate.run.work_site import Site
from aiox_delegate.store.records import Record
from aiox_delegate.tree import observe


def redo(record: Record, only: Sequence[str], correction: Correction) -> Launched:
    """Without `only`, it redoes the tasks that are blocked or fail their review, and goes on with those not done."""
    batch = record.batch.read()
    batch.require_tasks("--only", only)
    with observe.exclusively(record) as run:
        observe.require_undecided(record, run, "superseded")
        states = {state.id: state for state in batch_branch.states(record)}
        chosen = _named(batch, states, only) if only else _in_need(record, batch, states)
        _require_work(run, states, chosen, correction)
        plan = _RedoPlan(record, correction)
        dependents = task_order.stopped_by(batch.needs, [name for name in chosen if states[name].status != "pending"])
        for name in chosen:
            plan.correct(states[name], is_named=bool(only), starts_afresh=name in dependents)
        plan.require_dropped_checks()
        start_batch.require_ready(plan.planned_tasks, run.checkout)
        for task, job in plan.amended_jobs:
            task.job.write(job)
        for task, own in plan.next_attempts:
            _save_next_attempt(task, own)
            record.apply(transitions.batch_taken_up)  # From here on, a crash leaves a batch that can be continued.
        for name in dependents:
            _set_aside(record, states[name])
        run = start_batch.reopen(record, plan.planned_tasks)
    job = next(iter(plan.planned_tasks.values())).job
    job = replace(job, options=replace(job.options, foreground=correction.foreground), warnings=())
    return Launched(run, job, record.turn.read())


def _named(batch: Batch, states: dict[str, TaskState], only: Sequence[str]) -> list[str]:
    dependents = task_order.stopped_by(batch.needs, only)
    for name in only:
        state = states[name]
        if state.status == "pending":
            continue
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
        review = record.store.record(state.run.name).review.get()
        if state.status == "blocked" or (state.status == "integrated" and review and review.failures):
            found.append(state.id)
    dependents = task_order.stopped_by(batch.needs, found)
    pending = [state.id for state in states.values() if state.status == "pending"]
    return [name for name in found if name not in dependents] + pending


def _require_work(run: Run, states: dict[str, TaskState], chosen: Sequence[str], correction: Correction) -> None:
    for state in states.values():
        if state.status == "running":
            raise StillRunningError(f"task {state.id} is still running", f"cancel it: aiox-delegate cancel {run.name}")
    only_goes_on = correction.leaves_the_work and not correction.amend.checks
    if not chosen and (run.status in ("completed", "blocked") or not only_goes_on):
        hint = f"name the task to redo with --only: {some(states, 20)}"
        raise InputError(f"no task of {run.name} is blocked or fails its review", hint)


class _RedoPlan:
    """What a correction means for each task. Nothing is written while it may still be refused."""

    def __init__(self, record: Record, correction: Correction) -> None:
        self.record, self.correction = record, correction
        self.next_attempts: list[tuple[Record, Correction]] = []
        self.amended_jobs: list[tuple[Record, Job]] = []  # Of attempts that go on as they are, with other checks.
        self._known_checks: dict[str, None] = {}
        self._sites: dict[Path, Site] = {}
        self.planned_tasks = record.planned_tasks.read()
        # All get the new caps, and the settings that the user has mended.
        for name, planned_task in self.planned_tasks.items():
            job = iterate_run.with_current_settings(planned_task.job, self._site_of(planned_task), correction.amend)
            self.planned_tasks[name] = replace(planned_task, job=job)

    def correct(self, state: TaskState, *, is_named: bool, starts_afresh: bool) -> None:
        """Only a task that has been neither merged nor blocked can do without a further attempt."""
        planned_task, run = self.planned_tasks[state.id], state.run
        if run and run.decision is None and not starts_afresh:
            task = self.record.store.record(run.name)
            job = task.job.read()
            own = self._for_task(job, planned_task)
            goes_on = state.status == "pending" and (run.awaits_review or run.pid is None)
            if goes_on and own.leaves_the_work:
                before = replace(run, attempt=run.attempt - 1)
                amended = iterate_run.corrected_job(task, before, job, self._site_of(planned_task), own)
                self.amended_jobs.append((task, amended))
            elif goes_on or is_named or state.status != "pending":
                iterate_run.require_acceptable(task, own)
                attempts = own.attempts or planned_task.job.attempts or DEFAULT_ATTEMPTS
                self.next_attempts.append((task, replace(own, attempts=attempts)))
                return
        self.planned_tasks[state.id] = self._corrected(planned_task)

    def require_dropped_checks(self) -> None:
        for command in self.correction.amend.drop_checks:
            if command not in self._known_checks:
                hint = choose_from(command, self._known_checks) if self._known_checks else "leave --drop-check out"
                raise InputError(f"no task that is to be done has the check `{command}`", hint)

    def _for_task(self, job: Job, planned_task: PlannedTask) -> Correction:
        """With the batch's caps, and without the dropping of other tasks' checks."""
        checks = dict.fromkeys(check.command for check in job.checks)
        self._known_checks |= checks
        dropped = [command for command in self.correction.amend.drop_checks if command in checks]
        amend = replace(self.correction.amend, drop_checks=dropped, **caps.given(planned_task.job.options))
        return replace(self.correction, amend=amend)

    def _corrected(self, planned_task: PlannedTask) -> PlannedTask:
        """For a task that starts from the beginning."""
        own = replace(self._for_task(planned_task.job, planned_task), from_attempt=None)
        unstarted = replace(planned_task.run, attempt=0)
        job = iterate_run.corrected_job(self.record, unstarted, planned_task.job, self._site_of(planned_task), own)
        if own.guidance:
            job = replace(job, brief=f"{job.brief.rstrip()}\n\n## Guidance from the caller\n\n{own.guidance}\n")
        earlier = planned_task.earlier_tasks
        if job.task != planned_task.job.task:
            earlier += (planned_task.job.task,)
        return PlannedTask(replace(planned_task.run, provider=own.provider or planned_task.run.provider), job, earlier)

    def _site_of(self, planned_task: PlannedTask) -> Site:
        workdir = planned_task.run.workdir
        if workdir not in self._sites:
            self._sites[workdir] = iterate_run.current_site(self.record, planned_task.run, planned_task.job)
        return self._sites[workdir]


def _save_next_attempt(task: Record, correction: Correction) -> None:
    """The scheduler starts the attempt when its turn comes."""
    with task.store.lock_tree(task.stored().root):
        _, life_lock, _ = iterate_run.save_next_attempt(task, observe.seal(task), correction)
    os.close(life_lock)


def _set_aside(batch: Record, state: TaskState) -> None:
    """A dependent starts afresh, since what it built on is about to change. Its work stays under its refs."""
    if state.run and state.run.decision is None:
        batch.store.record(state.run.name).apply(transitions.superseded)
