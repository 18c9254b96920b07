"""`aiox-delegate restore`."""

import os
from pathlib import Path

import click

from aiox_delegate.api import restore
from aiox_delegate.cli.job_options import run_argument
from aiox_delegate.cli.output import emit, json_option, run_examples
from aiox_delegate.store.records import Record

_EXAMPLES = (
    "aiox-delegate restore last --dry-run",
    "aiox-delegate restore last .env",
    "aiox-delegate restore last --undo",
)


@click.command(epilog=run_examples(*_EXAMPLES))
@run_argument
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(readable=False))
@click.option("--dry-run", is_flag=True, help="List what would be put back.")
@click.option("--undo", is_flag=True, help="Put back what a restore overwrote.")
@json_option
def command(record: Record, paths: tuple[str, ...], dry_run: bool, undo: bool, as_json: bool) -> None:
    """Put back, byte for byte, what a run's reject, iterate or accept overwrote or removed.

    Those commands list it as KEPT. With no PATH, this also puts back commits, branches, tags, stashes and git settings.
    Whatever a restore overwrites is saved first, so --undo can bring it back.
    """
    checkout = record.stored().checkout
    done = restore.restore(record, [_from_top(path, checkout) for path in paths], undo=undo, dry_run=dry_run)
    status = "dry-run" if dry_run else "done"
    emit({"status": status, "restored": done.restored, "kept": done.kept, "notes": done.notes}, as_json)


def _from_top(path: str, checkout: Path) -> str:
    """Inside the repository, a path starts at the current folder, as it does for git."""
    if os.path.isabs(path) or not Path.cwd().is_relative_to(checkout):
        return path
    return os.path.relpath(path, checkout)
