"""`aiox-delegate stats`."""

import click

from aiox_delegate.api import run_status
from aiox_delegate.api.run_status import Facts
from aiox_delegate.cli import output
from aiox_delegate.cli.following import warn
from aiox_delegate.cli.output import console, emit, examples, for_a_person, json_option
from aiox_delegate.model.execution import Usage
from aiox_delegate.model.text import one_line

_COLUMNS = ("runs", "accepted", "first try", "doubts", "cost", "median time")


@click.command(epilog=examples("aiox-delegate stats", "aiox-delegate stats --json"))
@json_option
def command(as_json: bool) -> None:
    """Show how each provider and model has done in this repository.

    Each attempt counts as a run. "First try" is the share of tasks whose first attempt was accepted.
    """
    figures = run_status.stats()
    warn(figures["damaged"])
    if for_a_person(as_json):
        _show(figures["providers"])
    else:
        emit(figures if as_json else {"providers": len(figures["providers"]), "stats": figures["providers"]}, as_json)


def _show(providers: list[Facts]) -> None:
    from rich.table import Table  # It is slow to import.

    if not providers:
        console().print("No runs yet. Start one with: aiox-delegate -s STORY")
        return
    table = Table(box=None, pad_edge=False)
    table.add_column("provider", overflow="fold")
    for name in _COLUMNS:
        table.add_column(name, justify="right", no_wrap=True)
    for provider in providers:
        table.add_row(one_line(provider["provider"]), *_cells(provider), style="bold")
        if any(model["model"] for model in provider["models"]):
            for model in provider["models"]:
                table.add_row(f"  {one_line(model['model'] or 'its default')}", *_cells(model))
    console().print(table)


def _cells(figures: Facts) -> list[str]:
    decided = figures["first_attempts"]
    return [
        str(figures["runs"]),
        str(figures["accepted"]),
        f"{figures['accepted_first_attempt']} of {decided}" if decided else "",
        str(figures["doubts"]),
        output.spent(Usage(figures["input_tokens"], figures["output_tokens"], figures["cost_usd"])),
        "" if figures["median_seconds"] is None else run_status.duration(figures["median_seconds"]),
    ]
