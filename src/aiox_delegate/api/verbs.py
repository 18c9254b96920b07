"""The verbs that take either a run or a batch, and choose between the two."""

from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.review_run import Reviewed


def review(record: Record, ruling: Ruling | None = None, *, judge: str | None = None, rerun: bool = False) -> Reviewed:
    """Judges the tree as it is now. The review of a decided run is final, and is given again."""
    ruling = ruling or Ruling()
    if record.stored().kind != "batch":
        return review_run.review(record, ruling, judge=judge, rerun=rerun)
    from aiox_delegate.batch import review_batch  # Start-up: a run's review does not load batches.

    with review_run.under_review(record) as run:
        if review_run.is_final(record, run):
            return review_run.stored(record)
        return review_run.keep(record, review_batch.review(record, run, ruling, judge=judge, rerun=rerun))
