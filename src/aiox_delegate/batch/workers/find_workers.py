"""Making sure, before a batch starts, that some worker serves each of its providers."""

import asyncio
import time
from collections.abc import Collection

from temporalio.client import Client

from aiox_delegate.batch.workers import protocol, remote_refs
from aiox_delegate.model.errors import ProviderMissingError
from aiox_delegate.model.execution import Sandbox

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
