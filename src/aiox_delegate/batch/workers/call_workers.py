"""The coordinator's calls to workers. They outlast an outage of the server, and tell a lost worker from a busy one."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from aiox_delegate.batch.workers import protocol
from aiox_delegate.batch.workers.protocol import Call, CallWorkflow
from aiox_delegate.batch.workers.remote_refs import LONGEST_OUTAGE_SECONDS, after
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Sandbox

T = TypeVar("T")
_LONGEST_CALL = timedelta(days=7)
_QUICK_SECONDS = 5  # A frozen worker's open poll swallows one try, so a try at a quick activity must end soon.
_HEARTBEAT_SECONDS = 8
_ROLL_CALL_SECONDS = 15  # After an outage, a worker takes up to 10 s to poll again.
_BETWEEN_ROLL_CALLS_SECONDS = 30
_STOP_SECONDS = 8
_TICK_SECONDS = 0.1


class InterruptedCallError(Exception):
    """The caller no longer wants the answer."""


class Switchboard:
    """One task's connection. Its methods block, and its event loop runs only while they do."""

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

        def call(activity: str, in_all: float | None) -> Call:
            queue = protocol.provider_queue(project, provider, sandbox, activity)
            return Call(activity, queue, caller, each_try=_QUICK_SECONDS, in_all=in_all)

        slot = self._call(caller, call(protocol.RESERVE, None))
        nobody = self._until_nobody_answers(caller, call(protocol.ROLL_CALL, _ROLL_CALL_SECONDS))
        return self._first_of([slot, nobody], is_unwanted)

    def watch(self, caller: str, worker: str, folder: str, is_unwanted: Callable[[], bool]) -> bool:
        """Has the worker carry out the order, and waits. False means that the worker is lost."""
        patience = _HEARTBEAT_SECONDS
        while True:
            call = Call(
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
        call = Call(protocol.STOP, protocol.worker_queue(worker), folder, each_try=_STOP_SECONDS, in_all=_STOP_SECONDS)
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

    async def _until_nobody_answers(self, caller: str, roll_call: Call) -> str | None:
        await asyncio.sleep(_QUICK_SECONDS)
        # One roll call may go unanswered because the server was down meanwhile.
        while await self._call(caller, roll_call) or await self._call(caller, roll_call):
            await asyncio.sleep(_BETWEEN_ROLL_CALLS_SECONDS)
        return None

    async def _call(self, caller: str, call: Call) -> str | None:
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

    async def _call_once(self, workflow_id: str, call: Call) -> str:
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
        """Runs this switchboard's workflows."""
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
