"""`aiox-delegate gc`."""

from pathlib import Path

import click

from aiox_delegate.api import collect_garbage
from aiox_delegate.cli.output import emit, examples, json_option
from aiox_delegate.model.config import seconds


@click.command(epilog=examples("aiox-delegate gc --dry-run", "aiox-delegate gc --older-than 7d"))
@click.option(
    "--older-than", default=collect_garbage.DEFAULT_AGE, metavar="TIME", help="When a decided run is old; 30d."
)
@click.option("--dry-run", is_flag=True, help="Show what would be freed.")
@json_option
def command(older_than: str, dry_run: bool, as_json: bool) -> None:
    """Remove decided runs' worktrees, and old decided runs. Undecided work is never touched."""
    found = collect_garbage.gc(Path.cwd(), seconds(older_than, "--older-than"), dry_run=dry_run)
    items = found if as_json else [f"{each.kind} {each.paths[0]} ({each.bytes:,} bytes)" for each in found]
    emit(
        {"status": "dry-run" if dry_run else "done", "bytes": sum(each.bytes for each in found), "items": items},
        as_json,
    )
