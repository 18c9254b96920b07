"""`aiox-delegate worker`."""

import asyncio
import sys
from pathlib import Path
from typing import get_args

import click

from aiox_delegate.batch.workers import carry_out_order, remote_refs
from aiox_delegate.cli.job_options import FOLDER, complete_provider
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.execution import Sandbox
from aiox_delegate.system import processes


@click.command(epilog=examples("aiox-delegate worker --temporal build-server:7233 --remote origin -j 4"))
@click.option("--temporal", required=True, metavar="HOST:PORT", help="Get tasks through this Temporal server.")
@click.option(
    "--remote", required=True, metavar="NAME", help="Exchange work with the batch's machine through this git remote."
)
@click.option(
    "-j", "--jobs", type=click.IntRange(1), default=1, metavar="N", help="Do this many tasks at once. The default is 1."
)
@click.option(
    "--provider",
    "providers",
    multiple=True,
    shell_complete=complete_provider,
    help="Offer this provider. The default is all that are installed. Repeatable.",
)
@click.option(
    "--sandbox",
    type=click.Choice(get_args(Sandbox)),
    help="Take no task that asks for more than this level. The default is this clone's setting.",
)
@click.option("-d", "--workdir", type=FOLDER, help="Use this clone instead of the current folder.")
@json_option
def command(
    temporal: str,
    remote: str,
    jobs: int,
    providers: tuple[str, ...],
    sandbox: Sandbox | None,
    workdir: Path | None,
    as_json: bool,
) -> None:
    """Do the tasks of `batch --temporal` in this clone, with this machine's providers and logins.

    It runs until it is interrupted. The tasks that it is working on then move to other workers.
    """
    remote_refs.require_sdk()
    plan = carry_out_order.plan_worker(workdir, temporal, remote, jobs=jobs, named=providers, sandbox=sandbox)
    from aiox_delegate.batch.workers.worker import OrderServer  # The SDK is an extra.

    def say(facts: dict[str, object]) -> None:
        emit(facts, as_json)
        sys.stdout.flush()

    server = OrderServer(plan, say)
    with processes.on_interrupt(server.ask_to_leave):
        asyncio.new_event_loop().run_until_complete(server.serve())


BY_NAME = {"worker": command}
