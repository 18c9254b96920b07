"""`aiox-delegate cancel`."""

import click

from aiox_delegate.cli.arguments import run_argument
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import facts, runs


@click.command(epilog=examples("aiox-delegate cancel last"))
@run_argument
@json_option
def command(record: Record, as_json: bool) -> None:
    """End a run and all that it started. Its work so far is kept."""
    emit(facts.status(record, runs.cancel(record)), as_json)
