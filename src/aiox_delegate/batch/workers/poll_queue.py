"""How a worker listens on one of Temporal's queues."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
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

from aiox_delegate.batch.workers import protocol

Activity = Callable[[str], Awaitable[str]]
_TICK_SECONDS = 0.05
_MOST_ACTIVITIES = 1000


@dataclass(frozen=True)
class Queue:
    name: str
    activities: Mapping[str, Activity]
    is_open: Callable[[], bool] | None = None  # Without it, the queue is polled all the time.


async def keep_polling(client: Client, queue: Queue, warn: Callable[[BaseException], None]) -> None:
    await protocol.keep_running(lambda: _poller(client, queue), warn)


def _poller(client: Client, queue: Queue) -> Worker:
    unused = FixedSizeSlotSupplier(2)
    slots = _Gate(queue.is_open) if queue.is_open else FixedSizeSlotSupplier(_MOST_ACTIVITIES)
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


class _Gate(CustomSlotSupplier):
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
