"""The review of a run, a batch or a best-of run. This is the one place that chooses between them."""

from aiox_delegate.batch import best_of, review_batch
from aiox_delegate.run import after_attempt
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.review_run import Reviewed


def review(record: Record, ruling: Ruling | None = None, *, judge: str | None = None, rerun: bool = False) -> Reviewed:
    """Judges the tree as it is now. The review of a decided run is final, and is given again."""
    ruling = ruling or Ruling()
    kind = record.stored().kind
    if kind == "batch":
        return _review_batch(record, ruling, judge, rerun)
    if kind == "best-of":
        record = _winner(record)
    reviewed = review_run.review(record, ruling, judge=judge, rerun=rerun)
    if judge or rerun:
        after_attempt.revise_attempt(record, reviewed.review)
    return reviewed


def _review_batch(record: Record, ruling: Ruling, judge: str | None, rerun: bool) -> Reviewed:
    with review_run.under_review(record) as run:
        if review_run.is_final(record, run):
            return review_run.stored(record)
        return review_run.keep(record, review_batch.review(record, run, ruling, judge=judge, rerun=rerun))


def _winner(record: Record) -> Record:
    """Ranks the candidates if their supervisor was killed before it could."""
    with review_run.under_review(record) as run:
        return record.or_winner() if run.next else best_of.choose_winner(record)
