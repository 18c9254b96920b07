"""`aiox-delegate cancel`."""

import click

from aiox_delegate.api import cancel_run, run_status
from aiox_delegate.cli.arguments import run_argument
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.store.records import Record


@click.command(epilog=examples("aiox-delegate cancel last"))
@run_argument
@json_option
def command(record: Record, as_json: bool) -> None:
    """End a run and all that it started. Its work so far is kept."""
    emit(run_status.status(record, cancel_run.cancel(record)), as_json)
