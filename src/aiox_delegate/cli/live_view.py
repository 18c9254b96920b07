"""The live screens for a person at a terminal: of all runs, and of one run's progress."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from aiox_delegate.api import run_status
from aiox_delegate.api.read_logs import LogView
from aiox_delegate.api.watch_runs import RunRow, Watcher
from aiox_delegate.cli import output
from aiox_delegate.cli.output import console
from aiox_delegate.cli.terminal import coloured
from aiox_delegate.model.text import one_line
from aiox_delegate.store.records import Record, Store

_EVERY_SECONDS = 1.0
_HEADINGS = ("run", "status", "try", "time", "spent", "now")
_FRAME_LINES = 2  # The headings and the count of what does not fit.

_PROGRESS_SECONDS = 0.25
_LOG_LINES = 5


def watch(store: Store, most: int | None) -> None:
    """Runs until it is interrupted."""
    watcher, out, shown = Watcher(store), console(), None
    with suppress(KeyboardInterrupt), Live(console=out, screen=True, auto_refresh=False) as live:
        while True:
            text = screen(watcher.rows()[:most], out.width, out.height)
            if text != shown:
                live.update(text, refresh=True)
                shown = text
            time.sleep(_EVERY_SECONDS)


def screen(rows: Sequence[RunRow], width: int, height: int) -> Text:
    return _joined([Text(_summary(rows), "bold"), _table(rows, width, height - 1)])


def _table(rows: Sequence[RunRow], width: int, height: int) -> Text:
    """The columns are laid out here, since a rich table of fifty rows costs too much to draw every second."""
    room = max(1, height - _FRAME_LINES)
    entries = list(_entries(rows, has_room=len(rows) + sum(len(row.tasks) for row in rows) <= room))
    grid = [_HEADINGS, *(_cells(name, row) for name, row in entries[:room])]
    widths = [max(cell_len(cells[column]) for cells in grid) for column in range(len(_HEADINGS) - 1)]
    widths[0] = min(widths[0], width // 5)
    widths.append(max(0, width - sum(widths) - 2 * len(widths)))
    lines = [Text("  ".join(map(_fitted, _HEADINGS, widths)), "dim")]
    for cells, (_, row) in zip(grid[1:], entries, strict=False):
        lines.append(_line(row, list(map(_fitted, cells, widths))))
    if len(entries) > room:
        lines.append(Text(f"and {len(entries) - room} more", "dim"))
    return _joined(lines)


def _joined(lines: Sequence[Text]) -> Text:
    return Text("\n", no_wrap=True, overflow="crop").join(lines)


def _entries(rows: Sequence[RunRow], *, has_room: bool) -> Iterator[tuple[str, RunRow]]:
    """On a full screen, a batch shows only the tasks that run or need a person."""
    for row in rows:
        yield row.name, row
        for task in row.tasks:
            if has_room or task.needs_a_person or task.status in ("running", "waiting"):
                yield f"  {task.name}", task


def _summary(rows: Sequence[RunRow]) -> str:
    if not rows:
        return "No runs yet. Ctrl-C leaves."
    running = sum(row.status in ("running", "waiting") for row in rows)
    waiting = sum(row.needs_a_person for row in rows)
    return f"{running} running, {waiting} waiting for you. Ctrl-C leaves."


def _cells(name: str, row: RunRow) -> tuple[str, ...]:
    doing = row.doing
    if row.tasks and not doing:
        doing = f"{sum(task.status in ('integrated', 'completed') for task in row.tasks)} of {len(row.tasks)} done"
    return (
        one_line(name),
        row.status,
        str(row.attempt or ""),
        "" if row.seconds is None else run_status.duration(row.seconds),
        output.against_cap(row.used, row.caps),
        one_line(f"! {doing}" if row.needs_a_person else doing).expandtabs(1),
    )


def _line(row: RunRow, cells: list[str]) -> Text:
    name, status, *figures, doing = cells
    line = Text(f"{name}  ")
    line.append(status, coloured(row.status).style)
    line.append(f"  {'  '.join(figures)}  ")
    line.append(doing.rstrip(), "bold yellow" if row.needs_a_person else "dim")
    return line


def _fitted(text: str, width: int) -> str:
    if cell_len(text) > width > 0:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, width)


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
        if time.monotonic() - self._shown_at < _PROGRESS_SECONDS:
            return
        is_one_task = record.stored().has_executor
        self._live.update(self._activity(record) if is_one_task else self._tasks(record), refresh=True)
        self._shown_at = time.monotonic()

    def _activity(self, record: Record) -> RenderableType:
        run = record.load()
        if record.name not in self._logs:
            self._logs[record.name] = LogView(record)
        doing = "reviewing" if record.end.exists() else f"{run.provider} is working"
        heading = Text(f"{doing}: attempt {run.attempt}, {run_status.duration(run_status.seconds(run))}", "bold")
        lines = self._logs[record.name].tail(_LOG_LINES)
        return Group(heading, *(Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in lines))

    def _tasks(self, record: Record) -> RenderableType:
        self._watcher = self._watcher or Watcher(record.store)
        size = self._live.console.size
        return _table(self._watcher.rows(only=record.name), size.width, size.height - 1)
