"""`aiox-delegate cancel`."""

import click

from aiox_delegate.api import launch_run, run_status
from aiox_delegate.cli.job_options import run_argument
from aiox_delegate.cli.output import emit, json_option, run_examples
from aiox_delegate.store.records import Record


@click.command(epilog=run_examples("aiox-delegate cancel last"))
@run_argument
@json_option
def command(record: Record, as_json: bool) -> None:
    """End a run and every process that it started. Its work so far is kept, and you can review it."""
    emit(run_status.status(record, launch_run.cancel(record)), as_json)
