"""The commands that follow runs. They load nothing that starts or reviews one, so that they answer quickly."""

import sys
from pathlib import Path

import click

from aiox_delegate.api import read_logs, run_stats, run_status
from aiox_delegate.api.run_status import Facts
from aiox_delegate.cli import following, output
from aiox_delegate.cli.following import complete_run, run_argument, warn
from aiox_delegate.cli.output import console, emit, examples, for_a_person, json_option, run_examples
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Usage
from aiox_delegate.model.text import one_line
from aiox_delegate.run import follow_run
from aiox_delegate.store.records import Record, Store, find

_JSON_LINES = 1000

_FOR_A_PERSON = 30

_COLUMNS = ("runs", "accepted", "first try", "doubts", "cost", "median time")


@click.command(epilog=run_examples("aiox-delegate status last", "aiox-delegate status login --json"))
@run_argument
@json_option
def status(record: Record, as_json: bool) -> None:
    """Show a run's status, with its verdict, attempt, tokens and cost.

    The status is running, completed, failed, blocked, timed-out or cancelled. It is lost if the process that
    supervised the run has died.
    """
    emit(run_status.status(record), as_json)


@click.command(
    epilog=run_examples(
        "aiox-delegate wait last", "aiox-delegate wait login --timeout 5m", "aiox-delegate wait login cart --any"
    )
)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, shell_complete=complete_run)
@click.option("--any", "first", is_flag=True, help="Return as soon as one of the runs ends.")
@click.option("--timeout", metavar="TIME", help="Stop waiting after this long, such as 90s or 10m. The run goes on.")
@click.option("--review", "with_review", is_flag=True, help="When the run has ended, print its review too.")
@json_option
def wait(runs: tuple[str, ...], first: bool, timeout: str | None, with_review: bool, as_json: bool) -> int:
    """Wait until these runs have made their last attempt.

    The exit code is 0 if all completed, 6 if one is still running, and 1 otherwise. A completed run can still fail
    its review.
    """
    records = [find(reference, Path.cwd()) for reference in runs]
    patience = None if timeout is None else seconds(timeout, "--timeout")
    if len(records) > 1 and not first:
        if with_review:
            raise InputError("--review gives the review of one run", "add --any, or name one run")
        facts = run_status.of_several(follow_run.wait_all(records, patience))
    else:
        run = follow_run.wait_any(records, patience) if first else following.wait(records[0], patience)
        facts = run_status.status(follow_run.find(run), run)
        if with_review:
            from aiox_delegate.cli import review_output  # The review's code takes 80 ms to import.

            facts |= review_output.at_the_end(run, in_full=as_json)
    emit(facts, as_json)
    return output.by_status(facts["status"])


@click.command(epilog=run_examples("aiox-delegate logs last --follow", "aiox-delegate logs login --tail 20"))
@run_argument
@click.option("--follow", is_flag=True, help="Keep printing until the last attempt ends.")
@click.option("--raw", is_flag=True, help="Print the provider's own output instead of a readable form.")
@click.option("--tail", type=click.IntRange(1), metavar="N", help="Print only the last N lines.")
@json_option
def logs(record: Record, follow: bool, raw: bool, tail: int | None, as_json: bool) -> None:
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


@click.command(
    epilog=examples("aiox-delegate list", "aiox-delegate list --watch", "aiox-delegate list --json --limit 5")
)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="List only the newest N. At a terminal the default is 30.",
)
@click.option("--watch", is_flag=True, help="Show one live screen of all runs and batch tasks, until Ctrl-C.")
@json_option
def list_runs(limit: int | None, watch: bool, as_json: bool) -> None:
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
        _show_runs(listing["runs"])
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


def _show_runs(runs: list[Facts]) -> None:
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


@click.command(epilog=examples("aiox-delegate stats", "aiox-delegate stats --json"))
@json_option
def stats(as_json: bool) -> None:
    """Show how each provider and model has done in this repository.

    Each attempt counts as a run. "First try" is the share of tasks whose first attempt was accepted.
    """
    figures = run_stats.stats()
    warn(figures["damaged"])
    if for_a_person(as_json):
        _show_providers(figures["providers"])
    else:
        emit(figures if as_json else {"providers": len(figures["providers"]), "stats": figures["providers"]}, as_json)


def _show_providers(providers: list[Facts]) -> None:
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


BY_NAME = {"status": status, "wait": wait, "logs": logs, "list": list_runs, "stats": stats}
