"""A review as a page, as SARIF, or as the body of a pull request."""

from pathlib import Path

from aiox_delegate.api import show_change
from aiox_delegate.reports import html_report
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.verdict.review_run import Reviewed


def write_html(record: Record, reviewed: Reviewed) -> Path:
    record = record.store.record(reviewed.run.name)
    pieces = show_change.reviewed(record, reviewed.review).pieces() if reviewed.review.changes else ()
    return run_dir.put(
        reviewed.run, "review.html", html_report.render(reviewed.run, reviewed.review, reviewed.next, pieces)
    )
