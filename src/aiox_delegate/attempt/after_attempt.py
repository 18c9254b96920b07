"""After the executor: the review, the record of attempts, and whether to try again, hand over or block."""

import json
import os
import shlex

import msgspec
from msgspec.structs import replace

from aiox_delegate.attempt import story_news
from aiox_delegate.attempt.usage_limits import UsageLimits
from aiox_delegate.calls.describe_call import with_model
from aiox_delegate.calls.spending import Account
from aiox_delegate.changes.observe import Observation
from aiox_delegate.model import retry_rules, transitions
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.retry_rules import Attempt, Step
from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Blocked, TouchedFile
from aiox_delegate.model.text import one_line, plural, shorten
from aiox_delegate.process import atomic_files, supervise_process
from aiox_delegate.reports import short_report
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling

_OLD_FAILURES = "Only what failed before the task fails now. If it is not about that, run `iterate` with"


def follow_up(record: Record, run: Run, job: Job, turn: Turn, end: Snapshot | None) -> tuple[Record, int] | None:
    """Gives the next attempt's record and lock, if there is to be one."""
    needs_successor = run.failure in ("authentication", "quota")
    successor = UsageLimits(record, run, job, turn).successor() if needs_successor else None
    if not (job.config.dev.auto_review or run.looping or run.batch or successor or run.status == "blocked"):
        return None
    evidence, reviewed = review_run.review_now(record, run, Ruling(), now=end)
    result = reviewed.review
    # A batch's scheduler sends a task back, with what it found, if the work cannot be merged.
    failures = result.failures or record.get("integration", list[Finding]) or []
    asks_about_doubts = not failures and _may_feed_doubts_back(record, run, job, turn, result)
    attempts = log_attempt(record, run, result, failures, evidence.seen)
    if failures:
        step = _after_failure(record, run, job, turn, attempts, failures, successor)
    elif asks_about_doubts:
        doubts = plural(len(result.doubts), "doubt")
        step = Step("retry", f"attempt {run.attempt} raised {doubts}, so the executor is asked about that once")
    else:
        step = Step("stop", f"nothing fails in attempt {run.attempt}, and its verdict is {result.verdict}")
    run_dir.note_decision(record, run, f"{step.action}: {one_line(step.why)}")
    if record.has("integration"):  # The work from before the doubts does not fit the new base either.
        turn = replace(turn, doubts_attempt=None)
    goes_on = step.action in ("retry", "hand-over")
    finished_attempt = _finished_before_doubts(turn)
    if failures and not goes_on and finished_attempt:
        run_dir.note_decision(record, run, f"the doubts were not settled, so attempt {finished_attempt} comes back")
        turn = replace(turn, pause=0.0, rollback_attempt=run.attempt + 1)
        return _next_attempt(record, run, job, turn, from_attempt=finished_attempt)
    if goes_on:
        turn = replace(turn, doubts_fed_back=turn.doubts_fed_back or bool(result.doubts))
        if asks_about_doubts:
            turn = replace(turn, doubts_attempt=run.attempt + 1)
        return _go_on(record, run, job, turn, step, successor if step.action == "hand-over" else None)
    if step.action in ("block", "cap"):
        if run.batch and review_run.has_only_old_failures(result, run):  # No waiver reaches a batch's task.
            step = replace(step, why=f"{step.why}. {_OLD_FAILURES} {review_run.no_worse_options(result)}")
        _block(record, run, step, failures[0])
        _announce_block(record, job, result)
    elif run.looping:
        record.apply(transitions.no_further_attempt)
    return None


def _finished_before_doubts(turn: Turn) -> int | None:
    """The attempt that failed nothing, if all attempts since were made only because of its doubts."""
    if turn.doubts_attempt is None or turn.rollback_attempt is not None:
        return None
    finished = turn.doubts_attempt - 1
    return finished if finished >= turn.streak_from else None  # `iterate` starts a new streak.


def _may_feed_doubts_back(record: Record, run: Run, job: Job, turn: Turn, result: Review) -> bool:
    has_an_attempt_left = turn.last_attempt is not None and run.attempt < turn.last_attempt
    if not result.doubts or turn.doubts_fed_back or not has_an_attempt_left:
        return False
    account = Account(record)
    limit = account.limit_on(with_model(run.provider, run, job), job.caps)
    return not (limit or account.cap_reached(job.caps))


def _after_failure(
    record: Record,
    run: Run,
    job: Job,
    turn: Turn,
    attempts: list[Attempt],
    failures: list[Finding],
    successor: str | None,
) -> Step:
    if run.status == "blocked":
        return Step("block", run.reason or "")
    step = retry_rules.next_step(
        attempts, streak_from=turn.streak_from, last_attempt=turn.last_attempt, retry=job.retry, fallback=successor
    )
    if step.action not in ("retry", "hand-over"):
        return step
    if retry_rules.is_beyond_mending(failures):
        return Step("block", retry_rules.BEYOND_MENDING_REASON)
    if reached := Account(record).cap_reached(job.caps):
        return Step("cap", reached)
    return step


def _block(record: Record, run: Run, step: Step, first_failure: Finding) -> None:
    reason = f"{step.why}. {shorten(short_report.describe(first_failure), 500)}"
    if step.action == "cap":
        record.apply(transitions.capped, reason)
    elif run.status != "blocked":
        best = None if run.failure else retry_rules.best(history(record)).attempt
        record.apply(transitions.blocked, reason, best)


def _go_on(record: Record, run: Run, job: Job, turn: Turn, step: Step, successor: str | None) -> tuple[Record, int]:
    turn = replace(turn, pause=step.pause)
    if successor:  # The attempt that the provider could not make is not counted.
        turn = replace(
            turn,
            providers_tried=(*turn.providers_tried, run.provider),
            models=turn.models | ({run.provider: job.model} if job.model else {}),
            last_attempt=turn.last_attempt and turn.last_attempt + 1,
        )
    return _next_attempt(record, run, job, turn, provider=successor)


def _next_attempt(
    record: Record, run: Run, job: Job, turn: Turn, *, provider: str | None = None, from_attempt: int | None = None
) -> tuple[Record, int]:
    from aiox_delegate.attempt import next_attempt  # Start-up: most runs end with their first attempt.

    if supervise_process.Supervision.cancelled:
        raise supervise_process.Cancelled
    wishes = next_attempt.Wishes(provider=provider, model=turn.models.get(provider or ""), from_attempt=from_attempt)
    new, lock, launched = next_attempt.prepare(record, run, job, turn, wishes)
    run_dir.publish(new, new.apply(transitions.supervised, os.getpid(), run.pid_started), launched.job, launched.turn)
    return new, lock


def history(record: Record) -> list[Attempt]:
    return [attempt for each in record.attempts() if (attempt := each.get("attempt", Attempt))]


def log_attempt(
    record: Record, run: Run, result: Review, failures: list[Finding], seen: Observation | None
) -> list[Attempt]:
    own_diff = run.run_dir / "diff.patch"
    started_from = record.read("turn", Turn).started_from
    if seen and started_from:
        redactor = Redactor.of(record)
        own_diff = run_dir.put_patch(run, "attempt.patch", redactor, seen.checkout, started_from, seen.trees).path
    record.write(
        "attempt",
        Attempt(
            attempt=run.attempt,
            run=run.name,
            run_dir=str(run.run_dir),
            provider=run.provider,
            status=run.status,
            verdict=result.verdict,
            failure=run.failure,
            failures=len(failures),
            checks_ran=bool(result.checks),
            findings=_in_brief(failures),
            signature=retry_rules.signature(failures),
            diff=str(own_diff),
            checkpoint=run.ref("reviewed" if seen and seen.trees != seen.end.trees else "result"),
        ),
    )
    return _publish_history(record)


def revise_attempt(record: Record, result: Review) -> None:
    """A later review may fail an attempt that had passed, for example because a judge was asked."""
    logged = record.get("attempt", Attempt)
    if logged is None or record.has("integration") or logged.signature == retry_rules.signature(result.failures):
        return
    revised = replace(
        logged,
        verdict=result.verdict,
        failures=len(result.failures),
        findings=_in_brief(result.failures),
        signature=retry_rules.signature(result.failures),
    )
    record.write("attempt", revised)
    _publish_history(record)


def _in_brief(failures: list[Finding]) -> tuple[str, ...]:
    return tuple(shorten(short_report.describe(finding), 300) for finding in failures[:20])


def _publish_history(record: Record) -> list[Attempt]:
    attempts = history(record)
    text = json.dumps({"attempts": msgspec.to_builtins(attempts)}, indent=2) + "\n"
    for each in record.attempts():
        run_dir.put(each.stored(), "recovery/attempts.json", text)
    return attempts


def _announce_block(record: Record, job: Job, result: Review) -> None:
    run = record.stored()
    review_run.publish(record, run, result)
    if run.batch is None and result.story_is_intact:
        story_news.announce(run, job, blocked_news(record, run, result, atomic_files.moment()))


def blocked_news(record: Record, run: Run, result: Review | None, at: str) -> Blocked:
    story = os.path.relpath(run.story, run.checkout) if run.story else run.name
    return Blocked(
        at=at,
        started_at=atomic_files.moment(record.attempts()[0].stored().created_ns),
        attempts=run.attempt,
        reason=run.reason or run.status,
        files=tuple(TouchedFile(change.path, change.status) for change in result.changes) if result else (),
        resume_command=f"aiox-delegate resume {shlex.quote(story)}",
    )
