"""`aiox-delegate logs`."""

import sys

import click

from aiox_delegate.api import read_logs
from aiox_delegate.cli.job_options import run_argument
from aiox_delegate.cli.output import emit, json_option, run_examples
from aiox_delegate.model.errors import InputError
from aiox_delegate.store.records import Record

_JSON_LINES = 1000


@click.command(epilog=run_examples("aiox-delegate logs last --follow", "aiox-delegate logs login --tail 20"))
@run_argument
@click.option("--follow", is_flag=True, help="Keep printing until the last attempt ends.")
@click.option("--raw", is_flag=True, help="Print the provider's own output instead of a readable form.")
@click.option("--tail", type=click.IntRange(1), metavar="N", help="Print only the last N lines.")
@json_option
def command(record: Record, follow: bool, raw: bool, tail: int | None, as_json: bool) -> None:
    """Show what the executor did, with secrets hidden."""
    if (tail or as_json) and (follow or raw):
        raise InputError("--tail and --json do not go with --follow or --raw", "leave one of them out")
    if as_json:
        emit({"lines": read_logs.logs(record, tail or _JSON_LINES)}, as_json)
    elif raw:
        for block in read_logs.raw(record, follow):
            sys.stdout.buffer.write(block)
            sys.stdout.buffer.flush()
    else:
        texts = read_logs.logs(record, tail) if tail else read_logs.readable(record, follow)
        for text in texts:
            print(text, flush=True)
