"""A worker: it offers its free slots, and gives each order to a process of its own."""

import asyncio
import os
import re
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import msgspec
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    PollerBehaviorSimpleMaximum,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    Worker,
    WorkerTuner,
)

from aiox_delegate.batch.workers import protocol, remote_refs
from aiox_delegate.batch.workers.carry_out_order import Assignment, OrderOutcome, WorkerPlan, levels_up_to
from aiox_delegate.batch.workers.remote_refs import Remote, RemoteError
from aiox_delegate.model.execution import Sandbox
from aiox_delegate.system import processes
from aiox_delegate.system.git.runner import Git

_RESERVATION_SECONDS = 20
_WITHDRAWAL_POLL_SECONDS = 10
_TICK_SECONDS = 0.05
_PARTING_SECONDS = 2

Activity = Callable[[str], Awaitable[str]]
_MOST_ACTIVITIES = 1000

_RENEWAL_SECONDS = 1


@dataclass(frozen=True)
class Queue:
    name: str
    activities: Mapping[str, Activity]
    is_open: Callable[[], bool] | None = None  # Without it, the queue is polled all the time.


class OrderProcess:
    def __init__(self, plan: WorkerPlan, worker: str, folder: str) -> None:
        self._assignment = Assignment(str(plan.workdir), plan.remote, plan.sandbox, worker, folder)
        self._process: asyncio.subprocess.Process | None = None
        self._is_stopped = False

    async def run(self) -> OrderOutcome:
        if self._is_stopped:
            return OrderOutcome("cancelled before it began")
        token = os.urandom(8).hex()
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "aiox_delegate.batch.workers.carry_out_order"),
            *msgspec.structs.astuple(self._assignment),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=_without_temporal_settings() | processes.marking(token, nests=False),
            start_new_session=True,  # It has to outlive a kill of the worker's group, to end the executor.
        )
        assert self._process.stdout
        said = asyncio.create_task(self._process.stdout.readline())
        while not said.done():
            self._renew_lease()
            await asyncio.wait([said], timeout=_RENEWAL_SECONDS)
        try:
            return msgspec.json.decode(said.result(), type=OrderOutcome)
        except msgspec.DecodeError:
            await asyncio.to_thread(processes.end, lambda: processes.marked(token))
            return OrderOutcome("its process died")

    def stop(self) -> None:
        self._is_stopped = True
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def _renew_lease(self) -> None:
        assert self._process and self._process.stdin
        if self._is_stopped:
            self._process.stdin.close()
        else:
            self._process.stdin.write(b".")


class OrderServer:
    def __init__(self, plan: WorkerPlan, say: Callable[[dict[str, object]], None]) -> None:
        host = re.sub(r"[^\w.-]", "-", socket.gethostname(), flags=re.ASCII)[:60]
        self.name = f"{host}-{os.getpid()}-{os.urandom(4).hex()}"
        self._plan, self._say = plan, say
        self._reserved: dict[str, tuple[int, float]] = {}  # By the caller's id: a slot, and when it lapses.
        self._in_use: set[int] = set()
        self._orders: dict[str, tuple[OrderProcess, asyncio.Task[None]]] = {}  # By the folder of refs.
        self._finished: set[str] = set()  # No order is carried out twice.
        self._spent_until: dict[str, float] = {}  # By provider.
        self._is_leaving = False

    def ask_to_leave(self) -> None:
        self._is_leaving = True

    async def serve(self) -> None:
        plan = self._plan
        client = await protocol.connect(plan.address, self.name)
        await protocol.pollers_of(client, plan.address, protocol.worker_queue(self.name))
        polling = [asyncio.create_task(keep_polling(client, queue, self._warn)) for queue in self._queues()]
        polling.append(asyncio.create_task(self._stop_what_is_withdrawn()))
        self._say({"status": "ready", "worker": self.name, "providers": ",".join(plan.providers), "jobs": plan.jobs})
        ended: set[asyncio.Task[None]] = set()
        while not (self._is_leaving or ended):
            ended, _ = await asyncio.wait(polling, timeout=0.2, return_when=asyncio.FIRST_COMPLETED)
        await self._leave()
        for task in ended:
            task.result()  # These end only with an error, which is raised here.

    def _warn(self, error: BaseException) -> None:
        self._say({"warning": protocol.unreachable(self._plan.address, error).message})

    def _queues(self) -> list[Queue]:
        queues = [Queue(protocol.worker_queue(self.name), {protocol.WATCH: self._watch, protocol.STOP: self._stop})]
        for provider in self._plan.providers:
            for level in levels_up_to(self._plan.sandbox):
                queues += self._offers(provider, level)
        return queues

    def _offers(self, provider: str, level: Sandbox) -> list[Queue]:
        def queue(name: str, function: Activity, is_open: Callable[[], bool]) -> Queue:
            return Queue(protocol.provider_queue(self._plan.project, provider, level, name), {name: function}, is_open)

        def serves() -> bool:
            return not self._is_leaving and self._spent_until.get(provider, 0) <= time.time()

        def has_room() -> bool:
            return serves() and self._free_slot() is not None

        # A poll that was opened earlier can still bring a call, which then goes back to the queue.
        async def roll_call(caller: str) -> str:
            if not serves():
                raise ApplicationError("this worker does not serve now")
            return self.name

        async def reserve(caller: str) -> str:
            self._reserved.pop(caller, None)
            slot = self._free_slot()
            if slot is None or not serves():
                raise ApplicationError("this worker has no free slot")
            self._reserved[caller] = slot, time.monotonic() + _RESERVATION_SECONDS
            return f"{self.name}/{slot}"

        return [queue(protocol.ROLL_CALL, roll_call, serves), queue(protocol.RESERVE, reserve, has_room)]

    def _free_slot(self) -> int | None:
        now = time.monotonic()
        self._reserved = {caller: held for caller, held in self._reserved.items() if held[1] > now}
        taken = self._in_use | {slot for slot, _ in self._reserved.values()}
        return next((slot for slot in range(self._plan.jobs) if slot not in taken), None)

    async def _watch(self, folder: str) -> str:
        """The order's process does not depend on this activity, which ends whenever the server is out of reach."""
        if not remote_refs.is_start_folder(folder):
            raise ApplicationError("that is no folder of refs for an order", non_retryable=True)
        if folder not in self._orders and folder not in self._finished and not self._is_leaving:
            process = OrderProcess(self._plan, self.name, folder)
            self._orders[folder] = process, asyncio.create_task(self._carry_out(folder, process))
        while folder in self._orders:
            activity.heartbeat()
            await asyncio.wait([self._orders[folder][1]], timeout=1)
        return folder

    async def _stop(self, folder: str) -> str:
        self._finished.add(folder)  # The call to carry it out may still be on its way.
        if folder in self._orders:
            process, task = self._orders[folder]
            process.stop()
            await asyncio.wait([task])
        return folder

    async def _carry_out(self, folder: str, process: OrderProcess) -> None:
        slot = await self._take_slot(remote_refs.caller_of(folder))
        self._say({"started": folder})
        try:
            outcome = await process.run()
            if outcome.spent_provider:
                self._spent_until[outcome.spent_provider] = outcome.spent_until
            self._say({"ended": f"{folder} {outcome.summary}"})
        finally:
            self._in_use.discard(slot)
            self._finished.add(folder)
            del self._orders[folder]

    async def _take_slot(self, caller: str) -> int:
        """The caller's reservation has lapsed if the remote was down when it wanted to push the order."""
        slot = self._reserved.pop(caller)[0] if caller in self._reserved else self._free_slot()
        while slot is None:
            await asyncio.sleep(_TICK_SECONDS)
            slot = self._free_slot()
        self._in_use.add(slot)
        return slot

    async def _stop_what_is_withdrawn(self) -> None:
        """A coordinator deletes an order that it has given to another worker, or failed to cancel by the server."""
        git = Git.discover(self._plan.workdir)
        while True:
            await asyncio.sleep(_WITHDRAWAL_POLL_SECONDS)
            running = {f"{folder}order": process for folder, (process, _) in self._orders.items()}
            if not running:
                continue
            remote = Remote(git, self._plan.remote, remote_refs.after(60))
            with suppress(RemoteError):
                standing = await asyncio.to_thread(remote.existing, *running)
                for ref in running.keys() - set(standing):
                    running[ref].stop()

    async def _leave(self) -> None:
        """Each order's work so far goes back to its coordinator, which gives it to another worker."""
        self._is_leaving = True
        if self._orders:
            await asyncio.gather(*map(self._stop, list(self._orders)))
            await asyncio.sleep(_PARTING_SECONDS)  # The answers to `watch` are still to be sent.


async def keep_polling(client: Client, queue: Queue, warn: Callable[[BaseException], None]) -> None:
    await protocol.keep_running(lambda: _poller(client, queue), warn)


def _poller(client: Client, queue: Queue) -> Worker:
    unused = FixedSizeSlotSupplier(2)
    slots = _SlotSupplier(queue.is_open) if queue.is_open else FixedSizeSlotSupplier(_MOST_ACTIVITIES)
    return Worker(
        client,
        task_queue=queue.name,
        activities=[_named(name, function) for name, function in queue.activities.items()],
        tuner=WorkerTuner.create_composite(
            activity_supplier=slots, workflow_supplier=unused, local_activity_supplier=unused, nexus_supplier=unused
        ),
        # If this process freezes, each poll that it has open swallows one of the coordinator's tries.
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        max_heartbeat_throttle_interval=timedelta(seconds=2),
        build_id=protocol.BUILD_ID,
    )


class _SlotSupplier(CustomSlotSupplier):
    """Lets a queue be polled for one activity at a time, and only while the worker could say yes to it."""

    def __init__(self, is_open: Callable[[], bool]) -> None:
        self._is_open = is_open
        self._is_taken = False

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        while self._is_taken or not self._is_open():
            await asyncio.sleep(_TICK_SECONDS)
        self._is_taken = True
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._is_taken = False


def _named(name: str, function: Activity) -> Activity:
    @activity.defn(name=name)
    async def call(argument: str) -> str:
        return await function(argument)

    return call


def _without_temporal_settings() -> dict[str, str]:
    """An executor has no use for the key to the server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
