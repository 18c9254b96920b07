"""A reviewed change, to be read: as a patch, or as one self-contained page."""

from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.api import verbs
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Turn
from aiox_delegate.model.review import Review
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict import review_run


def diff(record: Record) -> Iterator[tuple[str, str]]:
    """Each path with a piece of its patch, secrets hidden. It comes from git, since RUN_DIR's copy can be altered."""
    run = record.stored()
    result = record.get("review", Review) or verbs.review(record).review
    if start := record.get("baseline", Baseline):
        checkout, base = Checkout.of(run.root, start.layers), start.trees
    elif run.kind == "batch":
        checkout, base = Checkout({"": Git.discover(run.checkout)}), {"": record.read("turn", Turn).base or ""}
    else:
        raise InputError(f"{run.name} has no git baseline, and so no diff", "look at the files themselves")
    return Redactor.of(record).patch(checkout, base, result.trees)


def write_html(record: Record, reviewed: review_run.Reviewed) -> Path:
    from aiox_delegate.reports import html_report

    pieces = diff(record) if reviewed.review.changes else ()
    return run_dir.put(
        reviewed.run, "review.html", html_report.render(reviewed.run, reviewed.review, reviewed.next, pieces)
    )
