"""Telling a story that its work starts, resumes or is blocked."""

from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import News, Resumed
from aiox_delegate.process import atomic_files
from aiox_delegate.store.records import Store
from aiox_delegate.stories import update_story


def announce(run: Run, job: Job, news: News) -> None:
    """Runs in several worktrees may have news for one list of tasks at once."""
    with Store.near(run.checkout).lock("stories"):
        update_story.announce(run, job.task, news)


def open_gate(run: Run, job: Job) -> None:
    if run.batch is None and run.previous is None and job.task.state == "blocked":
        announce(run, job, Resumed(at=atomic_files.moment()))
    if run.batch is None and (gate := update_story.gated(run, job.task)):
        from aiox_delegate.stories.staged import pipeline

        pipeline.start(gate, run=run.name, allowed=job.task.allowed, checks=[check.command for check in job.checks])
