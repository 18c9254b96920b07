"""The review of a run, a batch or a best-of run. This is the one place that chooses between them."""

from aiox_delegate.batch import best_of, review_batch
from aiox_delegate.run import after_attempt
from aiox_delegate.store.records import Record
from aiox_delegate.system import callers_sandbox
from aiox_delegate.system.callers_sandbox import InSandboxError
from aiox_delegate.tree import observe
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.review_run import Reviewed


def review(record: Record, ruling: Ruling | None = None, *, judge: str | None = None, rerun: bool = False) -> Reviewed:
    """Judges the tree as it is now. The review of a decided run is final, and is given again."""
    ruling = ruling or Ruling()
    if agent := callers_sandbox.sandboxed_by(record.stored().checkout):
        return _from_a_sandbox(record, agent, only_reads=ruling == Ruling() and not (judge or rerun))
    kind = record.stored().kind
    if kind == "batch":
        return _review_batch(record, ruling, judge, rerun)
    if kind == "best-of":
        record = _winner(record)
    reviewed = review_run.review(record, ruling, judge=judge, rerun=rerun)
    if judge or rerun:
        after_attempt.revise_attempt(record, reviewed.review)
    return reviewed


def stored_review(record: Record) -> Reviewed | None:
    """The review that an ended run already has, unless its files have changed since. This runs and writes nothing."""
    record = record.or_winner()
    run = record.load()
    if run.status == "running" or not record.review.exists():
        return None
    if not review_run.is_final(record, run) and observe.is_edited_since_review(record, run):
        return None
    return review_run.stored(record)


def _from_a_sandbox(record: Record, agent: str, *, only_reads: bool) -> Reviewed:
    observe.ended(record)
    if not only_reads:
        raise InSandboxError(agent)
    if reviewed := stored_review(record):
        return reviewed
    raise InSandboxError(agent, "so it cannot review the files as they are now")


def _review_batch(record: Record, ruling: Ruling, judge: str | None, rerun: bool) -> Reviewed:
    with review_run.under_review(record) as run:
        if review_run.is_final(record, run):
            return review_run.stored(record)
        return review_run.keep(record, review_batch.review(record, run, ruling, judge=judge, rerun=rerun))


def _winner(record: Record) -> Record:
    """Ranks the candidates if their supervisor was killed before it could."""
    with review_run.under_review(record) as run:
        return record.or_winner() if run.next else best_of.choose_winner(record)
