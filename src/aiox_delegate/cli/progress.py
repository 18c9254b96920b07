"""Live progress on standard error, for a person at a terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from aiox_delegate.api import read_logs, run_status
from aiox_delegate.cli.output import console
from aiox_delegate.cli.terminal import coloured
from aiox_delegate.merging import batch_branch
from aiox_delegate.model.execution import total
from aiox_delegate.model.text import one_line
from aiox_delegate.store.records import Record

_EVERY_SECONDS = 0.25


@contextmanager
def showing_progress() -> Iterator[Callable[[Record], None]]:
    shown_at = 0.0
    with Live(console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def watch(record: Record) -> None:
            nonlocal shown_at
            if time.monotonic() - shown_at >= _EVERY_SECONDS:
                live.update(_tasks(record) if record.has("batch") else _activity(record), refresh=True)
                shown_at = time.monotonic()

        yield watch


def _activity(record: Record) -> RenderableType:
    run = record.load()
    doing = "reviewing" if record.has("end") else f"{run.provider} is working"
    heading = Text(f"{doing}: attempt {run.attempt}, {run_status.duration(run_status.seconds(run))}", "bold")
    return Group(
        heading, *(Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in read_logs.logs(record, 5))
    )


def _tasks(record: Record) -> RenderableType:
    attempts = batch_branch.task_runs(record)
    table = Table("task", "status", "attempts", "time", "tokens", box=None)
    for state in sorted(batch_branch.states(record), key=lambda state: state.status != "running")[:40]:
        own = [run for run in attempts if run.task_id == state.id]
        used = total([run.usage for run in own])
        tokens = "" if used.input_tokens is None else f"{used.input_tokens + (used.output_tokens or 0):,}"
        spent = run_status.duration(sum(run_status.seconds(run) or 0 for run in own)) if own else ""
        table.add_row(Text(one_line(state.id)), coloured(state.status), str(len(own) or ""), spent, tokens)
    return table
