"""Writing a run's news into its story or task record."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.config import Dev
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Blocked, News, Task
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.system.read_input import load_yaml, read_bytes, read_text
from aiox_delegate.tasks import formats
from aiox_delegate.tasks.gates import pipeline
from aiox_delegate.tasks.markdown.vocabulary import stage_of

_SPRINT_FILE = "sprint-status.yaml"
_BMAD_STATUSES = ("ready-for-dev", "in-progress", "drafted")
_QUICK_SPEC = rb"(?im)^#+ Tasks (?:&|and) Acceptance"


def updated(run: Run, task: Task, news: News) -> bytes | None:
    """The story file with the news in it, or None if that changes nothing."""
    if run.story is None:
        return None
    before = read_bytes(run.story)
    after = formats.write_back(before, str(run.story), {task.id: news}, run.story.parent)
    return None if after == before else after


def announce(run: Run, task: Task, news: News) -> None:
    text = updated(run, task, news) if run.story else None
    if run.story and text:
        write_own(run.story, text)
    record = gated(run, task)
    if record and isinstance(news, Blocked):
        pipeline.block(record, reason=news.reason)


def gated(run: Run, task: Task) -> Path | None:
    """The task's record, if it moves through staged gates."""
    return run.story if formats.of(task).has_gates else None


def record_evidence(run: Run, task: Task, review: Review, commits: Sequence[str] = ()) -> None:
    if record := gated(run, task):
        pipeline.record_review(
            record,
            run=run.name,
            tree=review.trees.get("", ""),
            diff=os.path.relpath(run.run_dir / "diff.patch", run.checkout),
            commits=commits,
            changed=[change.path for change in review.changes],
            checks=[(check.command, check.exit_code) for check in review.checks],
            validated=is_validated(review),
            verdict=review.verdict,
        )


def is_validated(review: Review) -> bool:
    return bool(review.checks) and all(not check.exit_code or check.is_excused for check in review.checks)


# The words and files with which a project's own tools track a story: BMAD 6's sprint, and Backlog.md's columns.


class HouseStyle(Struct, frozen=True):
    accepted_status: str
    adds_records: bool = True  # Whether its stories have a File List and a Change Log.


def house_style(story: Path | None, task: Task, dev: Dev) -> HouseStyle:
    """A status that the user has configured wins over any that is found."""
    found = _found_style(story, task) if story and formats.of(task).has_house_style and story.is_file() else None
    if found is None:
        return HouseStyle(dev.accepted_status)
    is_configured = dev.accepted_status != Dev().accepted_status
    return HouseStyle(dev.accepted_status, found.adds_records) if is_configured else found


def _found_style(story: Path, task: Task) -> HouseStyle | None:
    columns = _backlog_columns(story)
    if columns:
        return HouseStyle(_column_after_work(columns), adds_records=False)
    if re.search(_QUICK_SPEC, read_bytes(story)):
        return HouseStyle("in-review", adds_records=False)
    if task.status in _BMAD_STATUSES or sprint_file(story, task):
        return HouseStyle("review")
    return None


def _backlog_columns(story: Path) -> list[str]:
    home = story.parent.parent
    if story.parent.name not in ("tasks", "drafts"):
        return []
    for path in (home / "config.yml", home / "config.yaml", home.parent / "backlog.config.yml"):
        try:
            settings = load_yaml(read_text(path), str(path), typed=False)
        except InputError:
            continue
        columns = settings.get("statuses") if isinstance(settings, dict) else None
        if isinstance(columns, list) and columns:
            return [str(column) for column in columns]
    return ["To Do", "In Progress", "Done"] if home.name in ("backlog", ".backlog") else []


def _column_after_work(columns: list[str]) -> str:
    """The review column if the board has one, and else the one for finished work."""
    for stage in ("review", "finished"):
        for column in columns:
            if stage_of(column) == stage:
                return column
    return columns[-1]


def sprint_file(story: Path, task: Task) -> Path | None:
    """The `sprint-status.yaml` that lists this story, beside it or one folder up."""
    if not formats.of(task).has_house_style:
        return None
    for path in (story.parent / _SPRINT_FILE, story.parent.parent / _SPRINT_FILE):
        if path.is_file() and _sprint_entry(read_bytes(path), story, task):
            return path
    return None


def with_sprint_status(sprint: bytes, story: Path, task: Task, status: str) -> bytes:
    """Only the story's value changes, so the file keeps its comments."""
    entry = _sprint_entry(sprint, story, task)
    if entry is None:
        return sprint
    word = re.sub(r"\W+", "-", status.lower()).strip("-")
    return sprint[: entry.start(1)] + word.encode() + sprint[entry.end(1) :]


def _sprint_entry(sprint: bytes, story: Path, task: Task) -> re.Match[bytes] | None:
    """The key is the story's file name. If that was changed, the key still starts with its number, as `1-3-`."""
    keys = [re.escape(story.stem)]
    if task.id and re.fullmatch(r"\d+[.-]\d+\w?", task.id):
        keys.append(re.escape(task.id.replace(".", "-")) + r"-(?!\d+-)[\w-]+")
    for key in keys:
        pattern = rf"""(?m)^[ \t]+["']?{key}["']?:[ \t]*["']?([\w-]+)"""
        entry = re.search(pattern.encode(errors="surrogateescape"), sprint)
        if entry:
            return entry
    return None
