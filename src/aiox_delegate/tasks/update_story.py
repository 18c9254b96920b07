"""Writing a run's news into its story or task record."""

import os
from collections.abc import Sequence
from pathlib import Path

from aiox_delegate.model.config import Dev
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Accepted, Blocked, News, Task
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.system.read_input import read_bytes
from aiox_delegate.tasks import formats
from aiox_delegate.tasks.gates import pipeline
from aiox_delegate.tasks.house_style import HouseStyle, style_of


def updated(run: Run, task: Task, news: News) -> bytes | None:
    """The story file with the news in it, or None if that changes nothing."""
    if run.story is None or formats.of(task).write is None:
        return None
    before = read_bytes(run.story)
    after = formats.write_back(before, str(run.story), {task.id: news}, run.story.parent)
    return None if after == before else after


def announce(run: Run, task: Task, news: News) -> bool:
    """Whether the task's own file changed."""
    text = updated(run, task, news) if run.story else None
    if run.story and text:
        write_own(run.story, text)
    record = gated(run, task)
    if record and isinstance(news, Blocked):
        pipeline.block(record, reason=news.reason)
    return text is not None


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


def house_style(story: Path | None, task: Task, dev: Dev) -> HouseStyle:
    return style_of(story if formats.of(task).has_house_style else None, task, dev)


def state_file(story: Path, task: Task) -> Path | None:
    """The other file that holds this task's state. It may not exist before an accept."""
    kept = formats.of(task).state_file
    return kept.find(story, task) if kept else None


def write_state_file(story: Path, task: Task, news: Accepted) -> None:
    kept, path = formats.of(task).state_file, state_file(story, task)
    if kept and path:
        write_own(path, kept.write(path.read_bytes() if path.exists() else b"", story, task, news))
