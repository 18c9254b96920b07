"""Live progress on standard error, for a person at a terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from aiox_delegate.api import run_status
from aiox_delegate.api.read_logs import LogView
from aiox_delegate.api.watch_runs import Watcher
from aiox_delegate.cli import live_view
from aiox_delegate.cli.output import console
from aiox_delegate.store.records import Record

_EVERY_SECONDS = 0.25
_LOG_LINES = 5


@contextmanager
def showing_progress() -> Iterator[Callable[[Record], None]]:
    with Live(console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield _Progress(live).update


class _Progress:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._shown_at = 0.0
        self._logs: dict[str, LogView] = {}
        self._watcher: Watcher | None = None

    def update(self, record: Record) -> None:
        if time.monotonic() - self._shown_at < _EVERY_SECONDS:
            return
        is_one_task = record.stored().kind == "task"
        self._live.update(self._activity(record) if is_one_task else self._tasks(record), refresh=True)
        self._shown_at = time.monotonic()

    def _activity(self, record: Record) -> RenderableType:
        run = record.load()
        if record.name not in self._logs:
            self._logs[record.name] = LogView(record)
        doing = "reviewing" if record.has("end") else f"{run.provider} is working"
        heading = Text(f"{doing}: attempt {run.attempt}, {run_status.duration(run_status.seconds(run))}", "bold")
        lines = self._logs[record.name].tail(_LOG_LINES)
        return Group(heading, *(Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in lines))

    def _tasks(self, record: Record) -> RenderableType:
        self._watcher = self._watcher or Watcher(record.store)
        size = self._live.console.size
        return live_view.table(self._watcher.rows(only=record.name), size.width, size.height - 1)
