"""A review as a page, as SARIF, or as the body of a pull request."""

from pathlib import Path

from aiox_delegate.api import show_change
from aiox_delegate.merging import batch_branch
from aiox_delegate.merging.batch_branch import Batch
from aiox_delegate.model.job import Job
from aiox_delegate.reports import pull_request, sarif
from aiox_delegate.reports.task_graph import GraphTask
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict.review_run import Reviewed


def write_html(record: Record, reviewed: Reviewed) -> Path:
    """Writes `review.html` into the run directory."""
    from aiox_delegate.reports import html_report  # Start-up: the other reports need no templates or lexers.

    run, review = reviewed.run, reviewed.review
    record = record.store.record(run.name)
    job = _job(record)
    page = html_report.render(
        run,
        review,
        reviewed.next,
        show_change.reviewed(record, review).pieces() if review.changes else (),
        title=job.task.title if job else "",
        tasks=_tasks(record, reviewed) if run.kind == "batch" else (),
    )
    return run_dir.put(run, "review.html", page)


def as_sarif(record: Record, reviewed: Reviewed) -> str:
    """The findings as SARIF 2.1.0."""
    job = _job(record.store.record(reviewed.run.name))
    changed = [change.path for change in reviewed.review.changes]
    story = job.story_path if job and job.story_path and not job.story_path.startswith("../") else None
    return sarif.render(reviewed.review, story or next(iter(changed), None))


def as_markdown(record: Record, reviewed: Reviewed) -> str:
    """The review as the body of a pull request."""
    job = _job(record.store.record(reviewed.run.name))
    return pull_request.render(reviewed.run, reviewed.review, job.task if job else None)


def _job(record: Record) -> Job | None:
    """A batch has no one job."""
    if record.stored().kind == "batch":
        return None
    return Redactor.of(record).within(record.read("job", Job))


def _tasks(record: Record, reviewed: Reviewed) -> list[GraphTask]:
    needs = record.read("batch", Batch).needs
    tasks = []
    for state in batch_branch.states(record):
        status = "left out" if state.id in reviewed.review.left_out else state.status
        tasks.append(GraphTask(state.id, status, needs.get(state.id, ()), state.reason or ""))
    return tasks
