"""A batch's supervisor. It submits tasks to an engine, merges those that pass, and sends back those that cannot be."""

import os
import time

from msgspec.structs import replace

from aiox_delegate.batch import batch_branch, engines, plan_batch, review_batch
from aiox_delegate.batch.integrator import Integrator, Stack
from aiox_delegate.batch.workers import remote_refs
from aiox_delegate.model import task_order, transitions
from aiox_delegate.model.errors import described, some
from aiox_delegate.model.job import first_turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import one_line
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.providers import spending
from aiox_delegate.run import on_done, reserve_run
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.system import files, sandbox
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.processes import Supervision, log_if_unexpected
from aiox_delegate.tree import free_worktree, observe
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling

_PATIENCE_SECONDS = 15
_KEPT_WORKTREES = 16
_TICK_SECONDS = 0.005
_TICK_SECONDS_PER_TASK = 0.001


def schedule(record: Record, life_lock: int) -> None:
    try:
        plan_batch.make_planning_passes(record, life_lock)
        _Scheduler(record, life_lock).run_to_the_end()
    except Exception as error:
        record.apply(transitions.troubled, described(error))
        log_if_unexpected(error)
    os.close(life_lock)
    planned_tasks = record.planned_tasks.read()
    if planned_tasks:
        job = next(iter(planned_tasks.values())).job
        on_done.announce_end(record, job.config, job.project)


class _Scheduler:
    """A task goes from `waiting` to the engine, from there to `finished`, and then to `integrated` or back."""

    def __init__(self, record: Record, life_lock: int) -> None:
        self.record, self.run = record, record.stored()
        self.batch = record.batch.read()
        self.planned_tasks = record.planned_tasks.read()
        self.scopes = {name: planned_task.job.scope.allowed for name, planned_task in self.planned_tasks.items()}
        self.providers = {planned_task.run.provider for planned_task in self.planned_tasks.values()}
        uses_workers = any(planned_task.job.options.temporal for planned_task in self.planned_tasks.values())
        self.engine = engines.engine_for(uses_workers)
        self.integrator = Integrator(record, self.batch, Git.discover(self.run.checkout), life_lock)

        self.newest: dict[str, Record] = {}  # Each task's newest attempt that is known to have ended.
        self.finished: list[str] = []
        self.integrated = {each.task for each in self.integrator.commits}
        self.with_worktree: list[str] = []  # Integrated tasks, oldest first.
        self.restarted: set[str] = set()
        self.stalled_for: set[str] | None = None  # The providers for which nothing can start until a task moves on.
        self.waiting = self._take_stock()

    def _take_stock(self) -> list[str]:
        pending = set()
        for state in batch_branch.states(self.record):
            if state.run:
                self.newest[state.id] = self.record.store.record(state.run.name)
            if state.run and state.run.status == "running":
                self.engine.working[state.id] = self.newest[state.id]
            elif state.status in ("pending", "running"):
                pending.add(state.id)
        return [name for name in task_order.longest_chain_first(self.batch.needs) if name in pending]

    def _say(self, text: str) -> None:
        run_dir.note_decision(self.record, self.run, text, self.run.log.name)

    def run_to_the_end(self) -> None:
        sandbox.mechanism()  # Each supervisor is a fork of this process, so the sandbox is tried only once.
        while not Supervision.cancelled and self._step():
            time.sleep(max(_TICK_SECONDS, _TICK_SECONDS_PER_TASK * len(self.engine.working)))
        self.integrator.stop(_PATIENCE_SECONDS)
        self.engine.cancel(_PATIENCE_SECONDS)
        self._finish()

    def _step(self) -> bool:
        """Whether anything is left to wait for."""
        for name, task in self.engine.poll().items():
            self._take_result(name, task)
        self._merge()
        self._start_what_is_ready()
        if self.engine.working or self.integrator.is_busy or self._mergeable():
            return True
        if self.integrator.owes_full_check:
            self.integrator.begin([], is_last=True)
        return self.integrator.is_busy

    def _start_what_is_ready(self) -> None:
        while len(self.engine.working) < self.batch.parallel and not Supervision.cancelled:
            with_room = set(filter(self.engine.has_room, self.providers))
            if not with_room or with_room == self.stalled_for:
                return
            name = task_order.next_to_start(
                (name for name in self.waiting if self.planned_tasks[name].run.provider in with_room),
                needs=self.batch.needs,
                scopes=self.scopes,
                integrated=self.integrated,
                under_way=[*self.engine.working, *self._mergeable()],
            )
            if name is None:
                self.stalled_for = with_room
                return
            self.waiting.remove(name)
            self._start(name)

    def _start(self, name: str) -> None:
        taken_up = self._taken_up(name)
        task, life_lock = taken_up or self._new_attempt(name)
        reached = None if taken_up else spending.cap_reached(self.record, self.planned_tasks[name].job.caps)
        if reached:  # No worktree is made and set up for a task that may not call its provider.
            task.apply(
                transitions.executor_ended,
                ExecutorResult(status="blocked", reason=reached, failure="cap"),
                may_retry=False,
            )
            os.close(life_lock)
            self._take_result(name, task)
            return
        self.engine.submit(name, task, life_lock)
        self._say(f"{name}: started as {task.name}")

    def _taken_up(self, name: str) -> tuple[Record, int] | None:
        """The task's earlier attempt, if its executor's work need not be done again."""
        task = self.newest.get(name)
        if task is None or task.stored().decision:
            return None
        run, planned_task, first_job = task.stored(), self.planned_tasks[name], task.attempts()[0].job.read()
        same_engine = task.job.read().options.temporal == planned_task.job.options.temporal
        is_current = same_engine and planned_task.asks_for(first_job.task)
        awaits_first_supervisor = run.status == "running" and run.pid is None
        has_its_work = (run.root.is_dir() or task.freed.exists()) and (
            run.awaits_review or self.engine.can_take_up(task)
        )
        if is_current and (awaits_first_supervisor or has_its_work):
            observe.clear_leftovers(task, run)
            task.job.write(replace(task.job.read(), caps=planned_task.job.caps))
            if run.awaits_review:
                task.apply(transitions.review_taken_up)
            return task, files.acquire(task.life_lock)
        self._close(task)
        task.apply(transitions.superseded)
        return None

    def _close(self, task: Record) -> Run:
        """Ends whatever is left of an attempt, here or on a worker."""
        remote_refs.withdraw(task)
        return observe.clear_leftovers(task, observe.seal(task))

    def _new_attempt(self, name: str) -> tuple[Record, int]:
        store, planned_task = self.record.store, self.planned_tasks[name]
        turn = replace(first_turn(planned_task.job), base=self.integrator.head)
        prototype = replace(planned_task.run, batch=self.run.name)
        with reserve_run.reserved(store, prototype, own_worktree=True) as (task, run, life_lock):
            reserve_run.save(task, reserve_run.vet(store, run, planned_task.job, turn))
        return task, life_lock

    def _take_result(self, name: str, task: Record) -> None:
        self.newest[name] = task
        self.stalled_for = None
        run = task.load()
        if _has_passed(task, run):
            self.finished.append(name)
            return
        if run.status in ("lost", "completed") and name not in self.restarted:
            # A task whose supervisor was killed is not to blame, so it gets one more start.
            self.restarted.add(name)
            self.waiting.insert(0, name)
            self._say(f"{name}: its supervisor died")
            return
        run = self._close(task)
        reason = run.reason or run.status
        if run.status != "blocked":
            self.record.given_up.write(batch_branch.given_up(self.record) | {run.name: reason})
        self._say(f"{name}: blocked: {one_line(reason)}")

    def _mergeable(self) -> list[str]:
        """A finished task has to wait if a task that it depends on was taken off the branch again."""
        needs = self.batch.needs
        return [name for name in self.finished if task_order.is_unblocked(name, needs, self.integrated)]

    def _merge(self) -> None:
        arrivals = self._mergeable()
        if arrivals and not self.integrator.is_busy:
            is_last = not (self.waiting or self.engine.working)
            self.integrator.begin([self.newest[name] for name in arrivals], is_last=is_last)
        stack = self.integrator.poll()
        if stack:
            self._take_merges(stack)

    def _take_merges(self, stack: Stack) -> None:
        before, self.integrated = self.integrated, {each.task for each in stack.commits}
        self.stalled_for = None
        candidates = [*self.finished, *sorted(before - self.integrated)]
        self.finished = []
        for name in candidates:
            findings = stack.turned_back.get(self.newest[name].name)
            if name in self.integrated:
                self._say(f"{name}: integrated")
                self._retire(name)
            elif findings:
                self.waiting.insert(0, name)
                self._say(f"{name}: sent back: {one_line(findings[0].message)}")
            else:
                self.finished.append(name)

    def _retire(self, name: str) -> None:
        """Worktrees take space, and git slows down with each one, so a long batch keeps only its newest."""
        self.with_worktree.append(name)
        if len(self.with_worktree) > _KEPT_WORKTREES:
            oldest = self.with_worktree.pop(0)
            if oldest in self.integrated:
                free_worktree.after_merge(self.newest[oldest])

    def _finish(self) -> None:
        blocked = [state for state in batch_branch.states(self.record) if state.status == "blocked"]
        run = self.record.apply(
            transitions.batch_ended,
            blocked_tasks=some([state.id for state in blocked], 20),
            met_a_cap=any(state.run and state.run.failure == "cap" for state in blocked),
            was_cancelled=Supervision.cancelled,
            usage=spending.spent(self.record),
        )
        self._say(f"the batch is {run.status}")
        if run.status != "cancelled":
            review_run.keep(self.record, review_batch.review(self.record, run, Ruling()))


def _has_passed(task: Record, run: Run) -> bool:
    if run.status != "completed" or task.merge_failures.exists():
        return False
    review = task.review.get()
    return review is not None and bool(review.trees) and not review.failures
