"""What passes through Temporal: the names of queues and activities, and one workflow that calls an activity."""

import asyncio
import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from temporalio import workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfigProfile, ClientConnectConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError
from temporalio.worker import Worker

from aiox_delegate.batch.workers.remote_refs import after
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Sandbox

# The activities. Each takes one id and gives one back.
ROLL_CALL = "roll-call"  # Any worker that serves a provider answers, however busy it is.
RESERVE = "reserve"  # A worker with a free slot answers with `WORKER/SLOT`.
WATCH = "watch"  # One worker carries out the order in a folder of refs, and answers when that is done.
STOP = "stop"  # That worker cancels the order.

BUILD_ID = "aiox-delegate"  # The SDK's default is a hash of every loaded module, which takes a while.
_CONNECT_SECONDS = 10
_RESTART_SECONDS = 2


def provider_queue(project: str, provider: str, sandbox: Sandbox, activity: str) -> str:
    return f"aiox/{project}/{provider}/{sandbox}/{activity}"


def worker_queue(worker: str) -> str:
    return f"aiox/worker/{worker}"


@dataclass(frozen=True)
class WorkerCall:
    """An activity, and how long its steps may take, in seconds. It is tried again until one of the limits ends it."""

    activity: str
    queue: str
    argument: str
    each_try: float
    in_queue: float | None = None
    in_all: float | None = None
    between_heartbeats: float | None = None


def _span(seconds: float | None) -> timedelta | None:
    return None if seconds is None else timedelta(seconds=seconds)


@workflow.defn(name="aiox-call", sandboxed=False)
class CallWorkflow:
    """The coordinator runs this itself, so a worker that freezes holds up nothing but its own tasks."""

    @workflow.run
    async def run(self, call: WorkerCall) -> str:
        answer: str = await workflow.execute_activity(
            call.activity,
            call.argument,
            task_queue=call.queue,
            result_type=str,
            start_to_close_timeout=_span(call.each_try),
            schedule_to_start_timeout=_span(call.in_queue),
            schedule_to_close_timeout=_span(call.in_all),
            heartbeat_timeout=_span(call.between_heartbeats),
            retry_policy=RetryPolicy(initial_interval=timedelta(seconds=0.2), maximum_interval=timedelta(seconds=1)),
        )
        return answer


async def connect(address: str, identity: str | None = None) -> Client:
    """The namespace, TLS and an API key come from Temporal's own `TEMPORAL_*` variables and `temporal.toml`."""
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # It warns of every retry, and retries are routine here.
    runtime = Runtime(telemetry=TelemetryConfig(logging=None))
    settings = _settings()
    settings["target_host"] = address
    try:
        return await asyncio.wait_for(Client.connect(**settings, identity=identity, runtime=runtime), _CONNECT_SECONDS)
    except (RuntimeError, ValueError, OSError) as error:
        raise unreachable(address, error) from error


class SettingsError(InputError):
    """Temporal's settings cannot be read. Unlike an outage, that is not worth waiting out."""


def _settings() -> ClientConnectConfig:
    """Each path is also put in the environment in full, for the supervisors, which work in another folder."""
    try:
        profile = ClientConfigProfile.load()
        paths: dict[str, object] = {}
        if file := os.environ.get("TEMPORAL_CONFIG_FILE"):
            paths["TEMPORAL_CONFIG_FILE"] = Path(file)
        if profile.tls:
            paths["TEMPORAL_TLS_SERVER_CA_CERT_PATH"] = profile.tls.server_root_ca_cert
            paths["TEMPORAL_TLS_CLIENT_CERT_PATH"] = profile.tls.client_cert
            paths["TEMPORAL_TLS_CLIENT_KEY_PATH"] = profile.tls.client_private_key
        os.environ.update({name: str(path.absolute()) for name, path in paths.items() if isinstance(path, Path)})
        return profile.to_client_connect_config()
    except (RuntimeError, ValueError, OSError) as error:
        hint = "check the TEMPORAL_* variables and temporal.toml"
        raise SettingsError(f"Temporal's settings cannot be read: {error}", hint) from error


async def keep_running(make: Callable[[], Worker], warn: Callable[[BaseException], None]) -> None:
    """The SDK gives up on some errors that pass, such as the unknown namespace of a server that is starting again."""
    while True:
        try:
            await make().run()
        except RuntimeError as error:
            warn(error.__cause__ or error)
        await asyncio.sleep(_RESTART_SECONDS)


async def pollers_of(client: Client, address: str, queue: str) -> int:
    """This also shows whether the server knows the namespace, and lets us use it."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    has_waited_enough = after(_CONNECT_SECONDS)
    while True:
        try:
            described = await client.workflow_service.describe_task_queue(request, timeout=_span(_CONNECT_SECONDS))
            return len(described.pollers)
        except RPCError as error:
            if has_waited_enough():  # A server that has just started listens before it knows its namespaces.
                raise unreachable(address, error) from error
        await asyncio.sleep(0.5)


def unreachable(address: str, error: BaseException) -> InputError:
    system_message = re.search(r'Os \{[^}]*message: "([^"]+)"', str(error))  # The SDK wraps it in four layers.
    said = system_message[1] if system_message else " ".join(str(error).split())[:300] or "it did not answer"
    hint = "start it (`temporal server start-dev`), or check --temporal HOST:PORT and the TEMPORAL_* variables"
    return InputError(f"the Temporal server at {address} cannot be used: {said}", hint)
