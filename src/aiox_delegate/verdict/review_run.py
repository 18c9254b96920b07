"""Reviewing a run, and keeping the result."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from aiox_delegate.changes import observe, worktree
from aiox_delegate.model.change import Trees
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import Review, Rulings, with_attestations, with_waivers
from aiox_delegate.model.run import DiffSize, Run
from aiox_delegate.reports import markdown_report, short_report
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.stories import update_story
from aiox_delegate.verdict.assessment import Assessment


class Reviewed(Struct, frozen=True):
    run: Run
    review: Review
    next: str  # The command to run next, or why there is none.


class Ruling(Struct, frozen=True, kw_only=True):
    """What a caller settles by their own authority."""

    attest: Sequence[str] = ()
    waive: Sequence[str] = ()
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.waive and not (self.reason or "").strip():
            raise InputError("--waive needs a reason, which is recorded", "add --reason TEXT")

    def applied(self, record: Record, trees: Trees, review_under: Callable[[Rulings], Review]) -> Review:
        """Earlier rulings stand for as long as the change is the one that they were made on."""
        earlier = record.get("review", Review)
        result = review_under(earlier.rulings if earlier and earlier.trees == trees else Rulings())
        if self.waive:
            result = review_under(with_waivers(result.rulings, result, self.waive, self.reason or ""))
        return review_under(with_attestations(result.rulings, result, self.attest)) if self.attest else result


@contextmanager
def under_review(record: Record) -> Iterator[Run]:
    """Holds the tree of a run that has ended."""
    run = observe.ended(record)
    with record.store.lock_tree(run.root):
        if run.in_worktree:
            worktree.reconnect(record.store, run.root)
        yield observe.seal(record)


def review(record: Record, ruling: Ruling, *, judge: str | None = None, rerun: bool = False) -> Reviewed:
    with under_review(record) as run:
        if is_final(record, run):
            return stored(record)
        with Assessment(record, run, rerun=rerun) as assessment:
            return conclude(assessment, assess(assessment, ruling, judge))


def is_final(record: Record, run: Run) -> bool:
    settled = (
        run.kind == "audit" or run.decision is not None or record.has("intent") or observe.is_displaced(record, run)
    )
    return settled and record.has("review")


def assess(assessment: Assessment, ruling: Ruling, judge: str | None = None) -> Review:
    trees = assessment.seen.trees if assessment.seen else {}
    return ruling.applied(assessment.record, trees, lambda rulings: assessment.review(rulings, judge))


def conclude(assessment: Assessment, result: Review) -> Reviewed:
    run, seen = assessment.run, assessment.seen
    if seen and seen.trees != seen.end.trees:
        seen.checkout.pin(run.ref("reviewed"), seen.trees)
    assessment.publish_patch()
    reviewed = keep(assessment.record, result)
    if run.batch is None and run.kind == "task" and run.decision is None and result.status_of("story-state") != "fail":
        update_story.record_evidence(run, assessment.job.task, result, list(seen.standing_commits()) if seen else [])
    return reviewed


def keep(record: Record, result: Review) -> Reviewed:
    record.write("review", result)
    changes = result.changes
    size = DiffSize(len(changes), sum(each.added for each in changes), sum(each.removed for each in changes))
    return publish(record, record.update(verdict=result.verdict, diff=size), result)


def stored(record: Record) -> Reviewed:
    return described(record, record.load(), record.read("review", Review))


def described(record: Record, run: Run, result: Review) -> Reviewed:
    return Reviewed(run, result, _next_step(record, run, result))


def publish(record: Record, run: Run, result: Review) -> Reviewed:
    reviewed = described(record, run, result)
    facts = msgspec.to_builtins(short_report.facts(run, result, reviewed.next))
    run_dir.put(run, "review.json", json.dumps(facts) + "\n")
    run_dir.put(run, "review.md", markdown_report.markdown(run, result, reviewed.next))
    return reviewed


def _next_step(record: Record, run: Run, result: Review) -> str:
    name = shlex.quote(str(run.run_dir)) if len(bytes(run.run_dir)) < 300 else run.name
    if run.next:
        return f"aiox-review {record.latest().name}"
    if run.decision or run.kind == "audit":
        return f"nothing: the run was {run.decision}" if run.decision else "nothing: read the findings and the diff"
    if observe.is_displaced(record, run):
        return f"nothing: a later run took over the tree; this one's work is under {run.ref('result')}"
    if run.kind == "task" and run.status == "blocked":
        rollback = f" --from {run.best_attempt}" if run.best_attempt else ""
        return f"aiox-delegate iterate {name}{rollback} -p 'your guidance'"
    if result.verdict == "fail":
        return f"aiox-delegate iterate {name}" if run.kind == "task" else f"aiox-review {name} --reject"
    return f"aiox-review {name} --accept" + " --attest all" * (result.verdict == "needs-review")
