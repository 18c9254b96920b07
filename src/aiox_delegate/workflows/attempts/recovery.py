"""After the executor: the review, the record of attempts, and whether to try again, hand over or block."""

import json
import os
import shlex
import tempfile
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.checklist import leaks
from aiox_delegate.checklist.evidence import Observation
from aiox_delegate.formats import report
from aiox_delegate.model import recovery
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.errors import ProviderMissingError
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.recovery import Attempt, Step
from aiox_delegate.model.review import Finding, Review, Rulings
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Blocked, TouchedFile
from aiox_delegate.model.text import one_line, shorten
from aiox_delegate.system import files, patch, process
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import run_dir
from aiox_delegate.workflows.launching import executor, launch
from aiox_delegate.workflows.reviewing import commands, review
from aiox_delegate.workflows.reviewing.assessment import Assessment


def follow_up(record: Record, run: Run, job: Job, turn: Turn, end: Snapshot | None) -> tuple[Record, int] | None:
    """Gives the next attempt's record and lock, if there is to be one."""
    fallback = _fallback(run, job, turn) if run.failure else None
    if not (job.config.dev.auto_review or run.looping or run.batch or fallback or run.status == "blocked"):
        return None
    with Assessment(record, run, now=end) as assessment:
        result = review.conclude(assessment, assessment.review(Rulings())).review
    failures = result.failures
    if run.batch and not failures and assessment.seen:
        from aiox_delegate.workflows.batches import integration

        failures = integration.integrate(record, run, job, assessment.seen)
    attempts = log_attempt(record, run, result, failures, assessment.seen)
    if not failures:
        step = Step("stop", f"attempt {run.attempt} fails nothing: {result.verdict}")
    elif run.status == "blocked":
        step = Step("block", run.reason or "")
    else:
        step = recovery.next_step(
            attempts, streak_from=turn.streak_from, last_attempt=turn.last_attempt, retry=job.retry, fallback=fallback
        )
    run_dir.note_decision(record, run, f"{step.action}: {one_line(step.why)}")
    if step.action in ("retry", "hand-over"):
        return _go_on(record, run, job, turn, step, fallback if step.action == "hand-over" else None)
    if step.action == "block":
        if run.status != "blocked":
            reason = f"{step.why}. {shorten(report.describe(failures[0]), 500)}"
            best = None if run.failure else recovery.best(attempts).attempt
            run = record.update(status="blocked", reason=reason, best_attempt=best)
        _announce_block(record, job, result)
    elif run.looping:
        record.update(looping=False)
    return None


def _fallback(run: Run, job: Job, turn: Turn) -> str | None:
    """The first one that is installed and has not had its turn."""
    for name in job.config.external_executors.fallback:
        if name not in (run.provider, *turn.providers_tried):
            with suppress(ProviderMissingError):
                executor.executable(providers.find(name, job.config.providers), run.checkout / job.project)
                return name
    return None


def _go_on(record: Record, run: Run, job: Job, turn: Turn, step: Step, successor: str | None) -> tuple[Record, int]:
    from aiox_delegate.workflows.attempts import next_attempt

    if process.Supervision.cancelled:
        raise process.Cancelled
    turn = replace(turn, pause=step.pause)
    if successor:  # The attempt that the provider could not make is not counted.
        last_attempt = turn.last_attempt and turn.last_attempt + 1
        turn = replace(turn, providers_tried=(*turn.providers_tried, run.provider), last_attempt=last_attempt)
    new, lock, launched = next_attempt.prepare(record, run, job, turn, next_attempt.Wishes(provider=successor))
    run_dir.publish(new, new.update(pid=os.getpid(), pid_started=run.pid_started), launched.job, launched.turn)
    return new, lock


def history(record: Record) -> list[Attempt]:
    return [attempt for each in record.attempts() if (attempt := each.get("attempt", Attempt))]


def log_attempt(
    record: Record, run: Run, result: Review, failures: list[Finding], seen: Observation | None
) -> list[Attempt]:
    own_diff = run.run_dir / "diff.patch"
    started_from = record.read("turn", Turn).started_from
    if seen and started_from:
        with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as clean:
            paths = list(patch.write(seen.checkout, started_from, seen.trees, file))
            leaks.copy_redacted(file, paths, commands.private_values(record), clean)
            own_diff = run_dir.put(run, "attempt.patch", clean)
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
            findings=tuple(shorten(report.describe(finding), 300) for finding in failures[:20]),
            signature=recovery.signature(failures),
            diff=str(own_diff),
            checkpoint=run.ref("reviewed" if seen and seen.trees != seen.end.trees else "result"),
        ),
    )
    attempts = history(record)
    text = json.dumps({"attempts": msgspec.to_builtins(attempts)}, indent=2) + "\n"
    for each in record.attempts():
        run_dir.put(each.stored(), "recovery/attempts.json", text)
    return attempts


def _announce_block(record: Record, job: Job, result: Review) -> None:
    run = record.stored()
    review.publish(record, run, result)
    if run.batch is None and result.status_of("story-state") != "fail":
        launch.announce(run, job, blocked_news(record, run, result, files.moment()))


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
