"""`aiox-delegate list`."""

from pathlib import Path

import click

from aiox_delegate.api import run_status
from aiox_delegate.cli.following import warn
from aiox_delegate.cli.output import console, emit, examples, for_a_person, json_option
from aiox_delegate.store.records import Store

_FOR_A_PERSON = 30


@click.command(epilog=examples("aiox-delegate list", "aiox-delegate list --json --limit 5"))
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="The newest N only; 30 at a terminal.")
@json_option
def command(limit: int | None, as_json: bool) -> None:
    """List this repository's runs, newest first."""
    readable = for_a_person(as_json)
    listing = run_status.listing(Store.near(Path.cwd()), limit or (_FOR_A_PERSON if readable else None))
    warn(listing["damaged"])
    if as_json:
        emit(listing, as_json)
    elif readable:
        _show(listing["runs"])
    else:
        rows = (" ".join(f"{key}={value}" for key, value in _columns(run).items() if value) for run in listing["runs"])
        emit({"runs": len(listing["runs"]), "run": [row.removeprefix("run=") for row in rows]}, as_json)


def _columns(run: run_status.Facts) -> dict[str, str]:
    diff, cost = run["diff"], run["cost_usd"]
    return {
        "run": run["name"],
        "status": run["status"],
        "verdict": run["verdict"] or "",
        "decision": run["decision"] or "",
        "age": run_status.duration(run["age_seconds"]),
        "diff": f"{diff.files}f+{diff.added}-{diff.removed}" if diff else "",
        "cost": "" if cost is None else f"${cost:.2f}",
    }


def _show(runs: list[run_status.Facts]) -> None:
    from rich.table import Table

    from aiox_delegate.cli.terminal import coloured

    if not runs:
        console().print("No runs yet. Start one with: aiox-delegate -s STORY")
        return
    table = Table(*_columns(runs[0]), box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    for row in map(_columns, runs):
        table.add_row(
            *(coloured(value) if key in ("status", "verdict", "decision") else value for key, value in row.items())
        )
    console().print(table)
