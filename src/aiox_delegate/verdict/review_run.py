"""Reviewing a run, and keeping the result."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from aiox_delegate.model import transitions
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import DiffSize, Run
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.tasks import update_story
from aiox_delegate.tree import observe, worktree
from aiox_delegate.verdict import assess, next_step, read_change
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.evidence.gathered import Evidence
from aiox_delegate.verdict.reports import markdown_report, short_report


class Reviewed(Struct, frozen=True):
    run: Run
    review: Review
    next: str  # The command to run next, or why there is none.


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
        return review_now(record, run, ruling, judge=judge, rerun=rerun)[1]


def review_now(
    record: Record,
    run: Run,
    ruling: Ruling,
    *,
    judge: str | None = None,
    rerun: bool = False,
    now: Snapshot | None = None,
) -> tuple[Evidence, Reviewed]:
    """For a caller that holds the run's tree. `now` is a snapshot that it has just taken."""
    evidence = read_change.read(record, run, assess.observed(record, run, now))
    evidence, result = assess.assess(record, evidence, ruling, judge=judge, rerun=rerun)
    return evidence, conclude(record, evidence, result)


def is_final(record: Record, run: Run) -> bool:
    settled = (
        run.reviews_a_branch or run.decision is not None or record.intent.exists() or observe.is_displaced(record, run)
    )
    return settled and record.review.exists()


def conclude(record: Record, evidence: Evidence, result: Review) -> Reviewed:
    run, seen = evidence.run, evidence.seen
    if seen and seen.trees != seen.end.trees:
        seen.checkout.pin(run.ref("reviewed"), seen.trees)
    reviewed = keep(record, result)
    if run.batch is None and run.has_executor and run.decision is None and result.story_is_intact:
        update_story.record_evidence(run, evidence.job.task, result, list(seen.standing_commits()) if seen else [])
    return reviewed


def keep(record: Record, result: Review) -> Reviewed:
    record.review.write(result)
    changes = result.changes
    size = DiffSize(len(changes), sum(each.added for each in changes), sum(each.removed for each in changes))
    return publish(record, record.apply(transitions.reviewed, result.verdict, size), result)


def stored(record: Record) -> Reviewed:
    return described(record, record.load(), record.review.read())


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
    if run.kept:
        return f"nothing: the run was {run.decision}; `aiox-delegate restore {run.name}` puts back what was kept"
    if run.decision:
        return f"nothing: the run was {run.decision}"
    if run.reviews_a_branch:
        return _next_for_a_branch(name, result)
    if observe.is_displaced(record, run):
        return f"nothing: a later run took over the tree; this one's work is under {run.ref('result')}"
    if run.batch:
        return f"aiox-review {run.batch}"
    step = next_step.for_a_batch(name, run, result) if run.is_batch else _next_for_a_held_task(name, run, result)
    return step or _next_by_verdict(name, run, result)


def _next_for_a_held_task(name: str, run: Run, result: Review) -> str | None:
    """The step for a task that something other than its own work holds up."""
    if not run.has_executor:
        return None
    if run.failure == "cap":
        return f"aiox-delegate iterate {name}  # with a higher cap, or a new --deadline"
    if step := next_step.for_a_task(name, run, result):
        return step
    if run.status == "blocked":
        rollback = f" --from {run.best_attempt}" if run.best_attempt else ""
        again = f"aiox-delegate iterate {name}{rollback} -p 'your guidance'"
        return _or_no_worse(again, run, result) if run.best_attempt else again
    return None


def _next_by_verdict(name: str, run: Run, result: Review) -> str:
    if result.verdict == "fail":
        return _or_no_worse(f"aiox-delegate iterate {name}", run, result)
    if result.verdict == "pass":
        return f"aiox-review {name} --accept"
    return f"aiox-delegate diff {name}  # then: aiox-review {run.name} --accept --attest IDS, naming what you verified"


def _next_for_a_branch(name: str, result: Review) -> str:
    if result.verdict == "pass":
        return "nothing: the branch passes"
    if result.verdict == "fail":
        return "nothing: fix what failed on the branch, and review it again"
    return f"aiox-delegate diff {name}  # then repeat this review with --attest IDS, naming what you verified"


def _or_no_worse(again: str, run: Run, result: Review) -> str:
    """A further attempt does not help where a check fails only as it did before, unless the task is to mend it."""
    if not has_only_old_failures(result, run):
        return again
    offer = f"aiox-delegate iterate {run.name} {no_worse_options(result)}"
    return f"{again}  # or, if the task is not about these old failures: {offer}"


def no_worse_options(result: Review) -> str:
    return " ".join(f"--no-worse {shlex.quote(check.command)}" for check in result.checks if check.fails_the_change)


def has_only_old_failures(result: Review, run: Run) -> bool:
    """A run that has spent its attempts on them fails `execution` too."""
    expected = {"checks", "execution"} if run.status == "blocked" else {"checks"}
    failing = [check for check in result.checks if check.fails_the_change]
    are_old = all(check.failed_at_baseline and (check.trend == "same" or check.already_failing) for check in failing)
    return bool(failing) and are_old and expected.issuperset(result.ids("fail"))
