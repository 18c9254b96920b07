"""Writing a run's news into its story or task record."""

import os
from collections.abc import Sequence
from pathlib import Path

from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Blocked, News, Task
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.text.read_input import read_bytes


def updated(run: Run, task: Task, news: News) -> bytes | None:
    """The story file with the news in it, or None if that changes nothing."""
    from aiox_delegate.tasks.write_back.by_format import write_back  # A launch seldom needs the writers.

    if run.story is None:
        return None
    before = read_bytes(run.story)
    after = write_back(before, str(run.story), {task.id: news}, run.story.parent)
    return None if after == before else after


def announce(run: Run, task: Task, news: News) -> None:
    text = updated(run, task, news) if run.story else None
    if run.story and text:
        write_own(run.story, text)
    record = gated(run, task)
    if record and isinstance(news, Blocked):
        from aiox_delegate.stories.staged import pipeline

        pipeline.block(record, reason=news.reason)


def gated(run: Run, task: Task) -> Path | None:
    """The task's record, if it moves through staged gates."""
    return run.story if task.format == "pipeline-task" else None


def record_evidence(run: Run, task: Task, review: Review, commits: Sequence[str] = ()) -> None:
    if record := gated(run, task):
        from aiox_delegate.stories.staged import pipeline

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
