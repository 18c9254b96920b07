"""`aiox-delegate logs`."""

import sys

import click

from aiox_delegate.api import read_logs
from aiox_delegate.cli.arguments import run_argument
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.errors import InputError
from aiox_delegate.store.records import Record

_JSON_LINES = 1000


@click.command(epilog=examples("aiox-delegate logs last --follow", "aiox-delegate logs login --tail 20"))
@run_argument
@click.option("--follow", is_flag=True, help="Go on until the last attempt ends.")
@click.option("--raw", is_flag=True, help="The provider's own bytes, less any secret.")
@click.option("--tail", type=click.IntRange(1), metavar="N", help="Only the last N lines.")
@json_option
def command(record: Record, follow: bool, raw: bool, tail: int | None, as_json: bool) -> None:
    """Show what the executor did."""
    if (tail or as_json) and (follow or raw):
        raise InputError("--tail and --json do not go with --follow or --raw", "leave one of them out")
    if as_json:
        emit({"lines": read_logs.logs(record, tail or _JSON_LINES)}, as_json)
    elif raw:
        for block in read_logs.raw(record, follow):
            sys.stdout.buffer.write(block)
            sys.stdout.buffer.flush()
    else:
        for text in read_logs.logs(record, tail) if tail else read_logs.readable(record, follow):
            print(text, flush=True)
