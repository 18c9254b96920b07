"""A reviewed change, to be read: as a patch, or as one self-contained page."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.checklist import leaks
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Turn
from aiox_delegate.model.review import Review
from aiox_delegate.system import patch
from aiox_delegate.system.checkout import Checkout
from aiox_delegate.system.git import Git
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import run_dir
from aiox_delegate.workflows.reviewing import commands, review


def diff(record: Record) -> Iterator[tuple[str, str]]:
    """Each path with a piece of its patch, secrets hidden. It comes from git, since RUN_DIR's copy can be altered."""
    run = record.stored()
    result = record.get("review", Review) or review.review(record).review
    if start := record.get("baseline", Baseline):
        checkout, base = Checkout.of(run.root, start.layers), start.trees
    elif run.kind == "batch":
        checkout, base = Checkout({"": Git.discover(run.checkout)}), {"": record.read("turn", Turn).base or ""}
    else:
        raise InputError(f"{run.name} has no git baseline, and so no diff", "look at the files themselves")
    private = leaks.unguessable(commands.private_values(record))
    with tempfile.TemporaryFile() as file:
        paths = list(patch.write(checkout, base, result.trees, file))
        for path, text in patch.pieces(file, paths):
            yield path, leaks.redact(text.decode(errors="replace"), private)


def write_html(record: Record, reviewed: review.Reviewed) -> Path:
    from aiox_delegate.formats import page

    pieces = diff(record) if reviewed.review.changes else ()
    return run_dir.put(reviewed.run, "review.html", page.render(reviewed.run, reviewed.review, reviewed.next, pieces))
