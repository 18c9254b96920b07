"""`aiox-delegate gc`."""

from pathlib import Path

import click

from aiox_delegate.api import collect_garbage
from aiox_delegate.api.collect_garbage import DEFAULT_AGE, Garbage, Spared
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.config import seconds

_EXAMPLES = (
    "aiox-delegate gc --dry-run",
    "aiox-delegate gc --older-than 7d",
    "aiox-delegate gc --discard 20270101-120000-login",
)


@click.command(epilog=examples(*_EXAMPLES))
@click.option(
    "--older-than",
    default=DEFAULT_AGE,
    metavar="TIME",
    help="Remove decided runs that are older than this. The default is 30d.",
)
@click.option(
    "--discard",
    multiple=True,
    metavar="NAME",
    help="Remove this run, even if it holds the only copy of a file. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be freed.")
@json_option
def command(older_than: str, discard: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Free the space of decided runs, which are those that you have accepted or rejected.

    This removes their worktrees, the copies in which checks ran, and the records of old runs.
    Undecided work is never touched. A run that holds the only copy of something stays until you name it with
    --discard.
    """
    age = seconds(older_than, "--older-than")
    done = collect_garbage.gc(Path.cwd(), age, discard=discard, dry_run=dry_run)
    facts = {
        "status": "dry-run" if dry_run else "done",
        "bytes": sum(each.bytes for each in done.items),
        "items": done.items if as_json else list(map(_freed, done.items)),
        "kept": done.kept,
        "spared": done.spared if as_json else list(map(_spared, done.spared)),
    }
    emit(facts, as_json)


def _freed(item: Garbage) -> str:
    return f"{item.kind} {item.paths[0]} ({item.bytes:,} bytes)" if item.paths else f"{item.kind} of {item.name}"


def _spared(item: Spared) -> str:
    return f"{item.name}: {item.reason}; `aiox-delegate gc --discard {item.name}` removes it"
