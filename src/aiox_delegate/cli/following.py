"""What launching commands share: the report of a start, and waiting in the foreground."""

import sys
from collections.abc import Iterable

from aiox_delegate.api import run_status
from aiox_delegate.cli.output import emit
from aiox_delegate.model.job import Launched
from aiox_delegate.model.run import Run
from aiox_delegate.run import follow_run
from aiox_delegate.store.records import Record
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
