"""`aiox-delegate status`."""

import click

from aiox_delegate.api import run_status
from aiox_delegate.cli.arguments import run_argument
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.store.records import Record


@click.command(epilog=examples("aiox-delegate status last", "aiox-delegate status login --json"))
@run_argument
@json_option
def command(record: Record, as_json: bool) -> None:
    """Show how a run stands. RUN is a run directory, its name, a slug or `last`."""
    emit(run_status.status(record), as_json)
