"""What commands that name or start a run share: the RUN argument, the report of a start, and waiting for its end."""

import sys
from collections.abc import Iterable
from pathlib import Path

import click

from aiox_delegate.api import run_status
from aiox_delegate.cli.output import emit
from aiox_delegate.model.job import Launched
from aiox_delegate.model.run import Run
from aiox_delegate.run import follow_run
from aiox_delegate.store.records import Record, Store, find
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.processes import on_interrupt


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        emit({"warning": Redactor.here().text(warning)}, False, sys.stderr)


def wait(record: Record, seconds: float | None = None) -> Run:
    if not sys.stderr.isatty():
        return follow_run.wait(record, seconds)
    from aiox_delegate.cli.live_view import showing_progress

    with showing_progress() as watch:
        return follow_run.wait(record, seconds, watch)


def in_foreground(run: Run) -> Run:
    """Interrupting this command cancels the run, as it would end a command run directly."""
    record = follow_run.find(run)
    with on_interrupt(lambda: follow_run.interrupt(record)):
        emit({"run_dir": run.run_dir}, False, sys.stderr)
        return wait(record)


def report_launch(launched: "Launched", as_json: bool) -> int:
    warn(launched.warnings)
    extra: dict[str, object] = {"kept": launched.kept}
    if as_json:
        extra["warnings"] = launched.warnings
    if not launched.job.options.foreground:
        emit(run_status.of_launch(launched.run, launched.turn.argv, "started") | extra, as_json)
        return 0
    run = in_foreground(launched.run)
    record = follow_run.find(run)
    argv = record.turn.read().argv
    emit(run_status.of_launch(run, argv, run.status) | run_status.status(record, run) | extra, as_json)
    return 0 if run.status == "completed" else run.exit_code or 1


def complete_run(ctx: click.Context, param: click.Parameter | None, incomplete: str) -> list[str]:
    names = Store.near(Path.cwd()).names()[:200]
    slugs = dict.fromkeys(name.split("-", 2)[-1] for name in names)
    return [name for name in ("last", *slugs, *names) if name.startswith(incomplete)]


def to_record(ctx: click.Context, param: click.Parameter, reference: str | None) -> Record | None:
    return None if reference is None or ctx.resilient_parsing else find(reference, Path.cwd())


run_argument = click.argument("record", metavar="RUN", callback=to_record, shell_complete=complete_run)
