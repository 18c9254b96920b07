"""`aiox-delegate wait`."""

import click

from aiox_delegate.api import run_status
from aiox_delegate.cli import exit_codes, following
from aiox_delegate.cli.arguments import run_argument
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.config import seconds
from aiox_delegate.store.records import Record


@click.command(epilog=examples("aiox-delegate wait last", "aiox-delegate wait login --timeout 5m"))
@run_argument
@click.option("--timeout", metavar="TIME", help="Give up after this long: seconds, or 10m, 2h. The run goes on.")
@json_option
def command(record: Record, timeout: str | None, as_json: bool) -> int:
    """Wait for a run and its further attempts. Exits 0 if it completed, 6 if it still runs, else 1."""
    run = following.wait(record, None if timeout is None else seconds(timeout, "--timeout"))
    emit(run_status.status(record, run), as_json)
    return exit_codes.by_status(run.status)
