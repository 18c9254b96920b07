"""The supervisor of a task that a worker does. It stays on the coordinator, and uses the worker as its executor.

The worker's tree is laid into the task's worktree here. The review, the retries and the caps that follow are then the
same code as for a local task, so no verdict of the worker's counts.
"""

import asyncio
import os
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import Any, TypeVar

from msgspec.structs import replace
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from aiox_delegate.batch.workers import messages, protocol, remote_refs
from aiox_delegate.batch.workers.messages import Answer, Order
from aiox_delegate.batch.workers.protocol import CallWorkflow, WorkerCall
from aiox_delegate.batch.workers.remote_refs import LONGEST_OUTAGE_SECONDS, Remote, RemoteError, after
from aiox_delegate.model.batch import Start
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.errors import InputError, ProviderMissingError
from aiox_delegate.model.execution import Failure, Sandbox, total
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import key, one_line, shorten
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.providers.call_provider import with_model
from aiox_delegate.providers.spending import Account
from aiox_delegate.run import supervisor
from aiox_delegate.run.reserve_run import Attempt
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.system import files
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.processes import Supervision

_MOST_LOST_WORKERS = 3
_MOST_STARTS = 50
_AFTER_CANCEL_SECONDS = 3
_LEDGER_POLL_SECONDS = 2
_CANCELLED = ExecutorResult(status="cancelled", reason="cancelled")

T = TypeVar("T")
_LONGEST_CALL = timedelta(days=7)
_QUICK_SECONDS = 5  # A frozen worker's open poll swallows one try, so a try at a quick activity must end soon.
_HEARTBEAT_SECONDS = 8
_ROLL_CALL_SECONDS = 15  # After an outage, a worker takes up to 10 s to poll again.
_BETWEEN_ROLL_CALLS_SECONDS = 30
_STOP_SECONDS = 8
_TICK_SECONDS = 0.1

_GRACE_SECONDS = 15  # A worker that was started together with the batch needs a moment.


def require_served(address: str, remote: str, project: str, wanted: Collection[tuple[str, Sandbox]]) -> None:
    async def look() -> None:
        client = await protocol.connect(address)
        deadline = time.monotonic() + _GRACE_SECONDS
        for provider, sandbox in wanted:
            while not await _is_served(client, address, project, provider, sandbox):
                if time.monotonic() > deadline:
                    command = f"aiox-delegate worker --temporal {address} --remote {remote} --sandbox {sandbox}"
                    hint = f"in another clone, on a machine that has {provider}, run: {command}"
                    raise ProviderMissingError(remote_refs.unserved(provider, sandbox), hint)
                await asyncio.sleep(0.2)

    asyncio.run(look())


async def _is_served(client: Client, address: str, project: str, provider: str, sandbox: Sandbox) -> bool:
    """The server remembers a worker for five minutes. A task finds out by roll call if it has gone since."""
    queue = protocol.provider_queue(project, provider, sandbox, protocol.ROLL_CALL)
    return bool(await protocol.pollers_of(client, address, queue))


def supervise(first: Record, life_lock: int) -> None:
    address = first.job.read().options.temporal or ""
    connection = WorkerConnection(address, lambda problem: _say(first.latest(), f"waiting, because {problem}"))

    def execute(attempt: Attempt) -> ExecutorResult:
        return _RemoteAttempt(attempt.record, attempt.run, attempt.job, attempt.turn, connection).see_through()

    supervisor.supervise(first, life_lock, execute)


def _say(record: Record, text: str) -> None:
    """Writes to the task's log and to the batch's."""
    run = record.stored()
    batch = record.store.record(run.batch or "")
    run_dir.note_decision(record, run, one_line(text), run.log.name)
    run_dir.note_decision(batch, batch.stored(), one_line(f"{run.task_id}: {text}"), batch.stored().log.name)


class _RemoteAttempt:
    def __init__(self, record: Record, run: Run, job: Job, turn: Turn, connection: "WorkerConnection") -> None:
        assert job.options.remote and run.batch and turn.base
        self.record, self.run, self.job, self.turn = record, run, job, turn
        self.batch, self.base = record.store.record(run.batch), turn.base
        self.git = Git.discover(run.checkout)
        self.remote = Remote(self.git, job.options.remote, lambda: Supervision.cancelled)
        self.connection = connection
        self.account = Account(record)
        self.choice = with_model(run.provider, run, job)
        self.no_workers = remote_refs.unserved(run.provider, job.sandbox)
        self.start = record.worker_start.get() or Start(work=messages.earlier_work(record, run, turn))
        self.answers: list[Answer] = []
        self.lost_workers = 0
        self._may_look_again = remote_refs.after(_LEDGER_POLL_SECONDS)

    @property
    def folder(self) -> str:
        return remote_refs.start_folder(self.batch.name, self.run.token, self.start.number)

    def see_through(self) -> ExecutorResult:
        result = None
        while result is None:
            try:
                result = self._one_start()
            except (InterruptedCallError, RemoteError):
                if Supervision.cancelled:
                    result = self._cancel()
                elif self.start.worker or not self._obstacle():
                    raise
        usage = total(answer.result.usage for answer in self.answers)
        return replace(result, usage=usage, session=None)  # The conversation stays on the worker.

    def _one_start(self) -> ExecutorResult | None:
        """None means that the attempt goes on with another start."""
        with ExitStack() as held:
            if self.start.worker is None:
                refusal = self._obstacle() or self._send_order(held)
                if refusal:
                    return refusal
            if self.start.worker is None:
                return None
            answer = self._await_answer(self.start.worker)
            return self._after(answer) if answer else self._after_loss()

    def _obstacle(self) -> ExecutorResult | None:
        if Supervision.cancelled:
            return _CANCELLED
        if reached := self.account.cap_reached(self.job.caps):
            return ExecutorResult(status="blocked", reason=reached, failure="cap")
        if limit := self.account.limit_on(self.choice, self.job.caps):
            return ExecutorResult(status="failed", reason=limit.message, failure=limit.kind)
        if self.account.limit_on(self.no_workers, self.job.caps):
            return ExecutorResult(status="blocked", reason=self.no_workers)
        return None

    def _has_met_obstacle(self) -> bool:
        """A queued task is asked this all the time, and reads the ledger only now and then."""
        if Supervision.cancelled:
            return True
        if not self._may_look_again():
            return False
        self._may_look_again = remote_refs.after(_LEDGER_POLL_SECONDS)
        return self._obstacle() is not None

    def _send_order(self, held: ExitStack) -> ExecutorResult | None:
        """Gives a result only if no order can be sent."""
        project, provider = remote_refs.project_id(self.git), self.run.provider
        slot = self.connection.reserve(self.run.token, project, provider, self.job.sandbox, self._has_met_obstacle)
        if slot is None:
            return self._unserved()
        if self.job.caps.limits_usage:  # What the slot's last task spent must be on the ledger first.
            held.enter_context(files.locked(self.batch.folder / "slots" / key(self.batch.folder / slot)))
        caps = self._share_of_caps(held)
        if caps is None:
            return None
        worker = slot.rpartition("/")[0]
        start = replace(self.start, number=self.start.number + 1, worker=worker)
        commit = messages.pack(self.git, self._order(worker, caps), self.base, start.work)
        ref = remote_refs.start_folder(self.batch.name, self.run.token, start.number) + "order"
        self.remote.patiently(lambda: self.remote.push(ref, commit), self._note_outage)
        self._save(start)
        _say(self.record, f"at work on {shorten(worker, 100)}")
        return None

    def _share_of_caps(self, held: ExitStack) -> Caps | None:
        """A worker cannot see the batch's ledger, so it gets a part of what is left. None means that nothing is."""
        caps = self.job.caps
        while not self._obstacle():
            with ExitStack() as grant:
                dollars = grant.enter_context(self.account.grant(caps.cost_usd))
                if dollars != 0:
                    held.push(grant.pop_all())
                    tokens = caps.tokens and max(1, caps.tokens - self.account.read().charged.tokens)
                    return replace(caps, cost_usd=dollars, tokens=tokens)
            files.until(lambda: Supervision.cancelled, 1)
        return None

    def _order(self, worker: str, caps: Caps) -> Order:
        job, run = self.job, self.run
        options = replace(job.options, workdir=None, run_dir=None, story=None, prompt_file=None, images=())
        has_looked_ahead = job.mode == "preflight" and run.previous is not None
        job = replace(job, options=options, caps=caps, mode="yolo" if has_looked_ahead else job.mode)
        feedback = self.turn.feedback
        if self.answers:
            feedback += (
                "\n\nEarlier work on this task was interrupted. The tree holds it: check it, and finish the task."
            )
        return Order(
            worker=worker,
            task_id=run.task_id,
            slug=run.slug,
            provider=run.provider,
            folder=str(run.workdir.relative_to(run.root)),
            base=self.base,
            job=job,
            feedback=feedback.strip(),
        )

    def _await_answer(self, worker: str) -> Answer | None:
        """A worker that is lost may still have pushed its answer."""
        self.connection.watch(self.run.token, worker, self.folder, lambda: Supervision.cancelled)
        return self.remote.patiently(lambda: self._take_answer(self.remote), self._note_outage)

    def _take_answer(self, remote: Remote) -> Answer | None:
        commit = remote.fetch(self.folder + "answer", self.run.ref("answer"))
        if commit is None:
            return None
        answer, work = messages.unpack(self.git, commit, Answer)
        messages.take_work(self.record, self.run, answer, self.start.work or self.base, work)
        self.account.add(answer.spent)
        if answer.spent_more:
            self.account.presume(self.job.caps)
        self.answers.append(answer)
        self._save(replace(self.start, worker=None, work=work or self.start.work))
        return answer

    def _after(self, answer: Answer) -> ExecutorResult | None:
        result = answer.result
        if self.start.number >= _MOST_STARTS:
            return result
        if result.status == "cancelled":  # Somebody stopped the worker, not this task.
            _say(self.record, "its worker was stopped, so the task moves on to another")
            return None
        # Another worker has another login, and a share of the cap can be renewed.
        if result.failure in ("quota", "authentication", "cap"):
            _say(self.record, f"its worker could not go on: {result.reason}")
            return None
        return result

    def _after_loss(self) -> ExecutorResult | None:
        lost = shorten(self.start.worker or "", 100)
        self.remote.patiently(lambda: self._withdraw(self.remote), self._note_outage)
        self.lost_workers += 1
        if self.lost_workers < _MOST_LOST_WORKERS:
            _say(self.record, f"{lost} gave no answer, so the task moves on to another worker")
            return None
        reason = f"{self.lost_workers} workers in a row gave no answer, the last of them {lost}"
        return ExecutorResult(status="blocked", reason=reason)

    def _unserved(self) -> ExecutorResult:
        last = self.answers[-1] if self.answers else None
        if last and last.result.failure in ("quota", "authentication"):  # Every worker's login is spent.
            failure = Failure(last.result.failure, last.result.reason or "", last.resets_at)
            self.account.note_limit(self.choice, failure)
            return last.result
        # The batch's other tasks read this from the ledger, so that they need no roll call of their own.
        self.account.note_limit(self.no_workers, Failure("other", self.no_workers))
        return ExecutorResult(status="blocked", reason=self.no_workers)

    def _cancel(self) -> ExecutorResult:
        """Keeps the work so far if the worker answers in time. Otherwise the worker notices that its order is gone."""
        if self.start.worker is None:
            return _CANCELLED
        has_stopped = self.connection.stop(self.run.token, self.start.worker, self.folder)
        remote = Remote(self.git, self.remote.name, remote_refs.after(_AFTER_CANCEL_SECONDS))
        with suppress(RemoteError):
            if not (has_stopped and self._take_answer(remote)):
                self._withdraw(remote)
            return _CANCELLED
        if has_stopped:
            return _CANCELLED
        return replace(_CANCELLED, reason="cancelled, but neither the server nor the remote could tell its worker")

    def _withdraw(self, remote: Remote) -> None:
        self.account.presume(self.job.caps)  # Only the answer would have told what the worker spent.
        remote.delete([self.folder + "order"])
        self._save(replace(self.start, worker=None))

    def _save(self, start: Start) -> None:
        self.start = start
        self.record.worker_start.write(start)

    def _note_outage(self, problem: str) -> None:
        _say(self.record, f"waiting, because {problem}")


class InterruptedCallError(Exception):
    """The caller no longer wants the answer."""


class WorkerConnection:
    """One task's calls to workers. They outlast an outage of the server, and tell a lost worker from a busy one.

    Its methods block, and its event loop runs only while they do.
    """

    def __init__(self, address: str, on_outage: Callable[[str], None]) -> None:
        self._address, self._on_outage = address, on_outage
        self._loop = asyncio.new_event_loop()
        self._own_queue = f"aiox/coordinator/{os.urandom(8).hex()}"
        self._client: Client | None = None
        self._hosting: asyncio.Task[None] | None = None

    def reserve(
        self, caller: str, project: str, provider: str, sandbox: Sandbox, is_unwanted: Callable[[], bool]
    ) -> str | None:
        """Waits for a free slot, and gives `WORKER/SLOT`. None means that no worker serves this provider."""

        def call(activity: str, in_all: float | None) -> WorkerCall:
            queue = protocol.provider_queue(project, provider, sandbox, activity)
            return WorkerCall(activity, queue, caller, each_try=_QUICK_SECONDS, in_all=in_all)

        slot = self._call(caller, call(protocol.RESERVE, None))
        nobody = self._until_nobody_answers(caller, call(protocol.ROLL_CALL, _ROLL_CALL_SECONDS))
        return self._first_of([slot, nobody], is_unwanted)

    def watch(self, caller: str, worker: str, folder: str, is_unwanted: Callable[[], bool]) -> bool:
        """Has the worker carry out the order, and waits. False means that the worker is lost."""
        patience = _HEARTBEAT_SECONDS
        while True:
            call = WorkerCall(
                protocol.WATCH,
                protocol.worker_queue(worker),
                folder,
                each_try=_LONGEST_CALL.total_seconds(),
                in_queue=patience,
                between_heartbeats=_HEARTBEAT_SECONDS,
            )
            began = time.monotonic()
            if self._first_of([self._call(caller, call)], is_unwanted):
                return True
            # A limit may have run out while the server was down. Only a fresh call that nobody picks up is proof.
            if patience == _ROLL_CALL_SECONDS and time.monotonic() - began < patience + _HEARTBEAT_SECONDS:
                return False
            patience = _ROLL_CALL_SECONDS

    def stop(self, caller: str, worker: str, folder: str) -> bool:
        """Whether the worker has confirmed that the order's executor has ended."""
        call = WorkerCall(
            protocol.STOP, protocol.worker_queue(worker), folder, each_try=_STOP_SECONDS, in_all=_STOP_SECONDS
        )
        with suppress(InterruptedCallError):
            return bool(self._first_of([self._call(caller, call)], after(_STOP_SECONDS)))
        return False

    def _first_of(self, calls: list[Coroutine[Any, Any, T]], is_unwanted: Callable[[], bool]) -> T:
        async def race() -> T:
            tasks = [asyncio.create_task(call) for call in calls]
            try:
                while not is_unwanted():
                    done, _ = await asyncio.wait(tasks, timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                    if done:
                        return next(task for task in tasks if task in done).result()
                raise InterruptedCallError
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

        return self._loop.run_until_complete(race())

    async def _until_nobody_answers(self, caller: str, roll_call: WorkerCall) -> str | None:
        await asyncio.sleep(_QUICK_SECONDS)
        # One roll call may go unanswered because the server was down meanwhile.
        while await self._call(caller, roll_call) or await self._call(caller, roll_call):
            await asyncio.sleep(_BETWEEN_ROLL_CALLS_SECONDS)
        return None

    async def _call(self, caller: str, call: WorkerCall) -> str | None:
        """None means that a limit ran out. Every activity is safe to repeat, so an outage restarts the call."""
        down_since = None
        while True:
            try:
                return await self._call_once(f"aiox/{caller}/{call.activity}", call)
            except WorkflowFailureError:
                return None
            except protocol.SettingsError:
                raise
            except (RPCError, InputError) as error:
                problem = error if isinstance(error, InputError) else protocol.unreachable(self._address, error)
            if down_since is None:
                down_since = time.monotonic()
                self._on_outage(problem.message)
            if time.monotonic() - down_since > LONGEST_OUTAGE_SECONDS:
                raise problem
            await asyncio.sleep(1)

    async def _call_once(self, workflow_id: str, call: WorkerCall) -> str:
        client = await self._connected()
        handle = await client.start_workflow(
            CallWorkflow.run,
            call,
            id=workflow_id,
            task_queue=self._own_queue,
            execution_timeout=_LONGEST_CALL,
            id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,  # A killed supervisor may have left one.
        )
        try:
            return await handle.result()
        except asyncio.CancelledError:
            with suppress(RPCError, TimeoutError):
                await asyncio.wait_for(handle.terminate(), 1)
            raise

    async def _connected(self) -> Client:
        if self._client is None:
            self._client = await protocol.connect(self._address)
            self._hosting = asyncio.create_task(protocol.keep_running(self._host, self._note_failure))
        return self._client

    def _host(self) -> Worker:
        """Runs this connection's workflows."""
        assert self._client
        return Worker(
            self._client,
            task_queue=self._own_queue,
            workflows=[CallWorkflow],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,
            debug_mode=True,  # Otherwise a busy machine is taken for a deadlock.
            build_id=protocol.BUILD_ID,
        )

    def _note_failure(self, error: BaseException) -> None:
        self._on_outage(protocol.unreachable(self._address, error).message)
