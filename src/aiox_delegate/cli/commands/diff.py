"""`aiox-delegate diff`."""

import sys
from pathlib import Path

import click

from aiox_delegate.api import show_change
from aiox_delegate.cli import diff_view
from aiox_delegate.cli.following import run_argument
from aiox_delegate.cli.output import emit, for_a_person, json_option, run_examples
from aiox_delegate.store.records import Record

_EXAMPLES = ("aiox-delegate diff last", "aiox-delegate diff login src/auth", "aiox-delegate diff last --since 1")


@click.command(epilog=run_examples(*_EXAMPLES))
@run_argument
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path())
@click.option("--stat", is_flag=True, help="List only the files, with their counts of changed lines.")
@click.option("--since", type=click.IntRange(0), metavar="ATTEMPT", help="Show only what is new since that attempt.")
@json_option
def command(record: Record, paths: tuple[str, ...], stat: bool, since: int | None, as_json: bool) -> None:
    """Show a run's change as a patch, with secrets hidden.

    At a terminal it is coloured and paged, and each finding stands under its line.
    """
    change = show_change.current(record, since).only(paths, Path.cwd())
    if as_json:
        text = None if stat else "".join(piece for _, piece in change.pieces())
        emit({"changes": change.changes(), "patch": text}, as_json)
    elif stat:
        print("\n".join(diff_view.stat(change.changes(), coloured=for_a_person(as_json))))
    elif for_a_person(as_json):
        diff_view.page(change)
    else:
        for _, piece in change.piece_bytes():
            sys.stdout.buffer.write(piece)


BY_NAME = {"diff": command}
