"""`aiox-delegate status`."""

import click

from aiox_delegate.api import run_status
from aiox_delegate.cli.job_options import run_argument
from aiox_delegate.cli.output import emit, json_option, run_examples
from aiox_delegate.store.records import Record


@click.command(epilog=run_examples("aiox-delegate status last", "aiox-delegate status login --json"))
@run_argument
@json_option
def command(record: Record, as_json: bool) -> None:
    """Show a run's status, with its verdict, attempt, tokens and cost.

    The status is running, completed, failed, blocked, timed-out or cancelled. It is lost if the process that
    supervised the run has died.
    """
    emit(run_status.status(record), as_json)
