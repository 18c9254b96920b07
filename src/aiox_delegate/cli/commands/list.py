"""`aiox-delegate list`."""

from pathlib import Path

import click

from aiox_delegate.api import run_status
from aiox_delegate.api.run_status import Facts
from aiox_delegate.cli.following import warn
from aiox_delegate.cli.output import console, emit, examples, for_a_person, json_option
from aiox_delegate.store.records import Store

_FOR_A_PERSON = 30
_EXAMPLES = ("aiox-delegate list", "aiox-delegate list --watch", "aiox-delegate list --json --limit 5")


@click.command(epilog=examples(*_EXAMPLES))
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="List only the newest N. At a terminal the default is 30.",
)
@click.option("--watch", is_flag=True, help="Show one live screen of all runs and batch tasks, until Ctrl-C.")
@json_option
def command(limit: int | None, watch: bool, as_json: bool) -> None:
    """List this repository's runs, newest first."""
    store, readable = Store.near(Path.cwd()), for_a_person(as_json)
    if watch and readable and not console().is_dumb_terminal:
        from aiox_delegate.cli import live_view  # rich is slow to import.

        live_view.watch(store, limit)
        return
    if watch:
        warn(["--watch needs a terminal, so the list is printed once"])
    listing = run_status.listing(store, limit or (_FOR_A_PERSON if readable else None))
    warn(listing["damaged"])
    if as_json:
        emit(listing, as_json)
    elif readable:
        _show(listing["runs"])
    else:
        emit({"runs": len(listing["runs"]), "run": [_line(run) for run in listing["runs"]]}, as_json)


def _line(run: Facts) -> str:
    figures = [f"{key}={value}" for key, value in _figures(run).items() if value]
    return " ".join([run["name"], *figures])


def _figures(run: Facts) -> dict[str, str]:
    diff, cost = run["diff"], run["cost_usd"]
    return {
        "status": run["status"],
        "verdict": run["verdict"] or "",
        "decision": run["decision"] or "",
        "age": run_status.duration(run["age_seconds"]),
        "diff": f"{diff.files}f+{diff.added}-{diff.removed}" if diff else "",
        "cost": "" if cost is None else f"${cost:.2f}",
    }


def _show(runs: list[Facts]) -> None:
    from rich.table import Table

    from aiox_delegate.cli.terminal import coloured

    if not runs:
        console().print("No runs yet. Start one with: aiox-delegate -s STORY")
        return
    rows = [_figures(run) for run in runs]
    columns = [key for key in rows[0] if any(row[key] for row in rows)]
    table = Table(box=None, pad_edge=False)
    table.add_column("run", overflow="fold")
    for key in columns:
        table.add_column(key, no_wrap=True)
    for run, row in zip(runs, rows, strict=True):
        cells = [coloured(row[key]) if key in ("status", "verdict", "decision") else row[key] for key in columns]
        table.add_row(run["name"], *cells)
    console().print(table)
