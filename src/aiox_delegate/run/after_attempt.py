"""After the executor: the review, the record of attempts, and whether to try again, hand over or block."""

import json
import os
import shlex
import time
from contextlib import suppress
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from aiox_delegate.model import retry_rules, transitions
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import ProviderMissingError
from aiox_delegate.model.execution import Failure, Report
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.retry_rules import AttemptSummary, NextStep
from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Blocked, TouchedFile
from aiox_delegate.model.text import one_line, plural, shorten
from aiox_delegate.providers import call_provider
from aiox_delegate.providers.call_provider import with_model
from aiox_delegate.providers.spending import Account
from aiox_delegate.run import carry_work, next_attempt, reserve_run
from aiox_delegate.run.reserve_run import Attempt, crash_blocks_task
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import files
from aiox_delegate.system.processes import Cancelled, Supervision
from aiox_delegate.tree import ignored_data, protected_files
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.reports import short_report

_OLD_FAILURES = "Only what failed before the task fails now. If it is not about that, run `iterate` with"

_MOST_FRUITLESS_WAITS = 8
_MOST_TURNS = 3  # How often the work may come to one provider.
_FIRST_PAUSE = 1.0
_TICK_SECONDS = 0.1


def follow_up(attempt: Attempt, end: Snapshot | None) -> Attempt | None:
    """Reviews an attempt that has ended, and gives the next one if there is to be one."""
    record, run, job = attempt.record, attempt.run, attempt.job
    if Supervision.cancelled:
        if run.looping:
            raise Cancelled
        return None
    needs_successor = run.failure in ("authentication", "quota")
    successor = UsageLimits(record, run, job, attempt.turn).successor() if needs_successor else None
    only_verified = attempt.turn.purpose == "verify"
    may_go_on = run.looping or run.batch or successor or only_verified
    if not (job.config.dev.auto_review or may_go_on or run.status == "blocked" or crash_blocks_task(run, job)):
        return None
    evidence, reviewed = review_run.review_now(record, run, Ruling(), now=end)
    review = reviewed.review
    # A batch's scheduler sends a task back, with what it found, if the work cannot be merged.
    failures = review.failures or list(record.merge_failures.get() or ())
    attempts = log_attempt(record, run, review, failures, evidence.seen)
    if only_verified and failures and not retry_rules.are_about_setup(failures):
        attempt.note("retry: something fails, so the executor is called")
        last_attempt = attempt.turn.last_attempt  # The executor still gets all of its attempts.
        turn = replace(attempt.turn, purpose="work", last_attempt=last_attempt and last_attempt + 1, streak_from=2)
        return _next_attempt(attempt, turn)
    if failures:
        return _after_failure(attempt, review, failures, _next_step(attempt, attempts, failures, successor), successor)
    if not only_verified and _may_feed_doubts_back(attempt, review):
        doubts = plural(len(review.doubts), "doubt")
        attempt.note(f"retry: attempt {run.attempt} raised {doubts}, so the executor is asked about that once")
        return _next_attempt(attempt, replace(attempt.turn, purpose="answer-doubts", pause=0.0))
    attempt.note(f"stop: nothing fails in attempt {run.attempt}, and its verdict is {review.verdict}")
    if run.looping:
        record.apply(transitions.no_further_attempt)
    return None


def _after_failure(
    attempt: Attempt, review: Review, failures: list[Finding], step: NextStep, successor: str | None
) -> Attempt | None:
    record, run = attempt.record, attempt.run
    attempt.note(f"{step.action}: {one_line(step.why)}")
    turn = replace(attempt.turn, purpose="work", pause=step.pause)
    if step.action == "retry":
        return _next_attempt(attempt, turn)
    if step.action == "hand-over":
        return _next_attempt(attempt, _handed_over(attempt, turn), provider=successor)
    if finished := finished_before_doubts(record):
        number = finished.stored().attempt
        attempt.note(f"the doubts were not settled, so attempt {number} comes back")
        return _next_attempt(attempt, replace(turn, purpose="roll-back"), from_attempt=number)
    if step.action in ("block", "cap"):
        if run.batch and review_run.has_only_old_failures(review, run):  # No waiver reaches a batch's task.
            step = replace(step, why=f"{step.why}. {_OLD_FAILURES} {review_run.no_worse_options(review)}")
        _block(record, run, step, failures[0])
        _announce_block(record, attempt.job, review)
        return None
    if crash_blocks_task(run, attempt.job):
        _announce_block(record, attempt.job, review)
    if run.looping:
        record.apply(transitions.no_further_attempt)
    return None


def finished_before_doubts(record: Record) -> Record | None:
    """The attempt that failed nothing, if all attempts since were made only because of its doubts."""
    streak_from = record.turn.read().streak_from  # `iterate` starts a new streak.
    streak = [each for each in record.attempts() if each.stored().attempt >= streak_from]
    for earlier, later in reversed(list(pairwise(streak))):
        purpose = later.turn.read().purpose
        # Work that a batch has sent back needs a new base, which the earlier work does not fit either.
        if purpose == "roll-back" or later.merge_failures.exists():
            return None
        if purpose == "answer-doubts":
            return earlier
    return None


def _may_feed_doubts_back(attempt: Attempt, review: Review) -> bool:
    run, job, last_attempt = attempt.run, attempt.job, attempt.turn.last_attempt
    if not review.doubts or last_attempt is None or run.attempt >= last_attempt:
        return False
    if _has_heard_of_doubts(attempt.record):
        return False
    account = Account(attempt.record)
    limit = account.limit_on(with_model(run.provider, run, job), job.caps)
    return not (limit or account.cap_reached(job.caps))


def _has_heard_of_doubts(record: Record) -> bool:
    """Each further attempt is told the doubts of the one before it."""
    reviews = (each.review.get() for each in record.attempts()[:-1])
    return any(review and review.doubts for review in reviews)


def _next_step(
    attempt: Attempt, attempts: list[AttemptSummary], failures: list[Finding], successor: str | None
) -> NextStep:
    run, job, turn = attempt.run, attempt.job, attempt.turn
    if run.status == "blocked":
        return NextStep("block", run.reason or "")
    step = retry_rules.next_step(
        attempts, streak_from=turn.streak_from, last_attempt=turn.last_attempt, retry=job.retry, fallback=successor
    )
    if step.action not in ("retry", "hand-over"):
        return step
    if retry_rules.are_about_setup(failures):
        return retry_rules.BLOCKED_BY_SETUP
    if reached := Account(attempt.record).cap_reached(job.caps):
        return NextStep("cap", reached)
    return step


def _block(record: Record, run: Run, step: NextStep, first_failure: Finding) -> None:
    reason = f"{step.why}. {shorten(short_report.describe(first_failure), 500)}"
    if step.action == "cap":
        record.apply(transitions.capped, reason)
    elif run.status != "blocked":
        best = None if run.failure else retry_rules.best(history(record)).attempt
        record.apply(transitions.blocked, reason, best, lacks_setup=step.lacks_setup)


def _handed_over(attempt: Attempt, turn: Turn) -> Turn:
    """The attempt that the provider could not make is not counted."""
    provider, model = attempt.run.provider, attempt.job.model
    return replace(
        turn,
        providers_tried=(*turn.providers_tried, provider),
        models=turn.models | ({provider: model} if model else {}),
        last_attempt=turn.last_attempt and turn.last_attempt + 1,
    )


def _next_attempt(
    attempt: Attempt, turn: Turn, *, provider: str | None = None, from_attempt: int | None = None
) -> Attempt:
    if Supervision.cancelled:
        raise Cancelled
    wanted = next_attempt.NextAttempt(
        provider=provider, model=turn.models.get(provider or ""), from_attempt=from_attempt
    )
    record, life_lock, launched = next_attempt.prepare(attempt.record, attempt.run, attempt.job, turn, wanted)
    run = record.apply(transitions.supervised, os.getpid(), attempt.run.pid_started)
    run_dir.publish(record, run, launched.job, launched.turn)
    return Attempt.of(record, life_lock)


def history(record: Record) -> list[AttemptSummary]:
    return [attempt for each in record.attempts() if (attempt := each.summary.get())]


def log_attempt(
    record: Record, run: Run, result: Review, failures: list[Finding], seen: Observation | None
) -> list[AttemptSummary]:
    own_diff = run.run_dir / "diff.patch"
    started_from = record.turn.read().started_from
    if seen and started_from:
        redactor = Redactor.of(record)
        own_diff = run_dir.put_patch(run, "attempt.patch", redactor, seen.checkout, started_from, seen.trees).path
    record.summary.write(
        AttemptSummary(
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
        )
    )
    return _publish_history(record)


def revise_attempt(record: Record, result: Review) -> None:
    """A later review may fail an attempt that had passed, for example because a judge was asked."""
    logged = record.summary.get()
    if logged is None or record.merge_failures.exists() or logged.signature == retry_rules.signature(result.failures):
        return
    revised = replace(
        logged,
        verdict=result.verdict,
        failures=len(result.failures),
        findings=_in_brief(result.failures),
        signature=retry_rules.signature(result.failures),
    )
    record.summary.write(revised)
    _publish_history(record)


def _in_brief(failures: list[Finding]) -> tuple[str, ...]:
    return tuple(shorten(short_report.describe(finding), 300) for finding in failures[:20])


def _publish_history(record: Record) -> list[AttemptSummary]:
    attempts = history(record)
    text = json.dumps({"attempts": msgspec.to_builtins(attempts)}, indent=2) + "\n"
    for each in record.attempts():
        run_dir.put(each.stored(), "recovery/attempts.json", text)
    return attempts


def _announce_block(record: Record, job: Job, result: Review) -> None:
    run = record.stored()
    review_run.publish(record, run, result)
    if run.batch is None and result.story_is_intact:
        reserve_run.tell_story(run, job, blocked_news(record, run, result, files.moment()))


def blocked_news(record: Record, run: Run, result: Review | None, at: str) -> Blocked:
    story = os.path.relpath(run.story, run.checkout) if run.story else run.name
    return Blocked(
        at=at,
        started_at=files.moment(record.attempts()[0].stored().created_ns),
        attempts=run.attempt,
        reason=run.reason or run.status,
        files=tuple(TouchedFile(change.path, change.status) for change in result.changes) if result else (),
        resume_command=f"aiox-delegate resume {shlex.quote(story)}",
    )


class UsageLimits:
    """A provider is at its usage limit: who takes over, or how long the run waits."""

    def __init__(self, record: Record, run: Run, job: Job, turn: Turn) -> None:
        self.record, self.run, self.job, self.turn = record, run, job, turn
        self.account = Account(record)
        self._fruitless_waits = 0

    def successor(self) -> str | None:
        """A fallback that has not had its turn, else the provider whose limit resets first, if that is another."""
        others = self._installed_others()
        for name in others:
            if name not in self.turn.providers_tried and not self._limit_on(name):
                return name
        resets = {name: self._ready_at(name) for name in (self.run.provider, *others)}
        in_time = {name: moment for name, moment in resets.items() if moment and self._may_wait_until(moment)}
        first = min(in_time, key=in_time.__getitem__, default=None)
        return None if first == self.run.provider else first

    def wait_out(self, report: Report) -> bool:
        """Waits for the limit in `report` to reset, unless it is too far off or another provider can go on sooner."""
        failure = report.failure
        if failure is None or failure.resets_at is None:
            return False
        if failure.kind == "quota" and self.successor():
            return False
        self._fruitless_waits = 0 if report.progressed else self._fruitless_waits + 1
        # A reset that is given to the minute may come up to a minute late, so each further pause is longer.
        moment = max(failure.resets_at, time.time() + _FIRST_PAUSE * 2**self._fruitless_waits)
        if self._fruitless_waits > _MOST_FRUITLESS_WAITS or not self._may_wait_until(moment):
            return False
        if self.account.used_up(self.job.caps):
            return True  # The next call is refused in any case, and need not wait for that.
        said = f"{self.run.provider} is at its usage limit: waiting until {files.at(moment)}"
        run_dir.note_decision(self.record, self.run, said)
        carry_work.over_a_wait(self.record, self.run, self.job, lambda: self._sleep_until(moment))
        protected_files.note(self.record, self.run, self.job)
        ignored_data.hold(self.record, self.run)
        return not Supervision.cancelled

    def _sleep_until(self, moment: float) -> None:
        """By the wall clock, since a timer stands still while the machine sleeps."""
        self.record.waiting_until.write(moment)
        try:
            while time.time() < moment and not Supervision.cancelled:
                time.sleep(_TICK_SECONDS)
        finally:
            self.record.waiting_until.discard()

    def _may_wait_until(self, moment: float) -> bool:
        is_unattended = self.turn.last_attempt is not None or self.run.batch or self.turn.account
        longest = seconds(self.job.config.external_executors.max_wait, "external_executors.max_wait")
        deadline = self.job.caps.ends_at
        return bool(is_unattended) and moment - time.time() <= longest and (deadline is None or moment < deadline)

    def _installed_others(self) -> list[str]:
        found = []
        for name in dict.fromkeys((*self.job.config.external_executors.fallback, *self.turn.providers_tried)):
            if name != self.run.provider and self.turn.providers_tried.count(name) < _MOST_TURNS:
                with suppress(ProviderMissingError):
                    call_provider.executable(call_provider.usable(name, self.job), self.run.checkout / self.job.project)
                    found.append(name)
        return found

    def _limit_on(self, name: str) -> Failure | None:
        return self.account.limit_on(self._choice(name), self.job.caps)

    def _ready_at(self, name: str) -> float | None:
        """None if that is not known, as after a refused login."""
        limit = self.account.last_limit_on(self._choice(name), self.job.caps)
        return limit.resets_at if limit else None

    def _choice(self, name: str) -> str:
        """`PROVIDER[:MODEL]`, as the ledger knows it."""
        if name == self.run.provider:
            return call_provider.with_model(name, self.run, self.job)
        model = self.turn.models.get(name)
        return f"{name}:{model}" if model else name
