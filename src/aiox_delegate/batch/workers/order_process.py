"""The process that carries out one order, as the worker sees it."""

import asyncio
import os
import sys

import msgspec

from aiox_delegate.batch.workers.lease import Assignment, Outcome
from aiox_delegate.batch.workers.plan_worker import WorkerPlan
from aiox_delegate.process import supervise_process

_RENEWAL_SECONDS = 1


class OrderProcess:
    def __init__(self, plan: WorkerPlan, worker: str, folder: str) -> None:
        self._assignment = Assignment(str(plan.workdir), plan.remote, plan.sandbox, worker, folder)
        self._process: asyncio.subprocess.Process | None = None
        self._is_stopped = False

    async def run(self) -> Outcome:
        if self._is_stopped:
            return Outcome("cancelled before it began")
        token = os.urandom(8).hex()
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "aiox_delegate.batch.workers.carry_out_order"),
            *msgspec.structs.astuple(self._assignment),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=_without_temporal_settings() | supervise_process.marking(token, nests=False),
            start_new_session=True,  # It has to outlive a kill of the worker's group, to end the executor.
        )
        assert self._process.stdout
        said = asyncio.create_task(self._process.stdout.readline())
        while not said.done():
            self._renew_lease()
            await asyncio.wait([said], timeout=_RENEWAL_SECONDS)
        try:
            return msgspec.json.decode(said.result(), type=Outcome)
        except msgspec.DecodeError:
            await asyncio.to_thread(supervise_process.end, lambda: supervise_process.marked(token))
            return Outcome("its process died")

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


def _without_temporal_settings() -> dict[str, str]:
    """An executor has no use for the key to the server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
