"""The supervisor: a detached process that sees each attempt through and records how it ended."""

import os
from collections.abc import Callable

from msgspec.structs import replace

from aiox_delegate.attempt import early_baseline, load_review, narrow_scope, on_done
from aiox_delegate.attempt.detach import log_if_unexpected
from aiox_delegate.attempt.usage_limits import UsageLimits, sit_out
from aiox_delegate.calls import call_provider
from aiox_delegate.changes import baseline, ignored_data, observe, protected_files
from aiox_delegate.model import transitions
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.errors import RepositoryError, described
from aiox_delegate.model.execution import Report, total
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run, Status
from aiox_delegate.model.text import shorten
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.process import supervise_process
from aiox_delegate.process.atomic_files import until
from aiox_delegate.reports import prompts
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor

Execute = Callable[[Record, Run, Job, Turn], tuple[Turn, ExecutorResult]]


def supervise(record: Record, life_lock: int, execute: Execute | None = None) -> None:
    """`execute` gets the work done in the run's tree. By default it calls the provider on this machine."""
    supervise_process.Supervision.life_lock = life_lock
    while following := _guarded_attempt(record, execute or _execute):
        os.close(life_lock)
        record, life_lock = following
        supervise_process.Supervision.life_lock = life_lock
    supervise_process.Supervision.life_lock = None
    os.close(life_lock)  # Waiters need not wait for this process to be torn down.
    job = record.read("job", Job)
    on_done.announce(record, job.config, job.project)


def _guarded_attempt(record: Record, execute: Execute) -> tuple[Record, int] | None:
    try:
        return _attempt(record, execute)
    except supervise_process.Cancelled:
        record.apply(transitions.cancelled)
    except Exception as error:
        record.apply(transitions.troubled, described(error))
        log_if_unexpected(error)
    return None


def _attempt(record: Record, execute: Execute) -> tuple[Record, int] | None:
    run, job, turn = record.stored(), record.read("job", Job), record.read("turn", Turn)
    if record.has("end"):  # A batch has taken up a task whose executor had already finished.
        return _follow_up(record, run, job, turn, None)
    if run.previous:
        baseline.forget(record.store.record(run.previous))
    if turn.pause:
        sit_out(record, run, job, lambda: until(lambda: supervise_process.Supervision.cancelled, turn.pause))
    if supervise_process.Supervision.cancelled:
        raise supervise_process.Cancelled
    if run.in_worktree and not record.has("baseline"):
        from aiox_delegate.attempt import prepare_worktree

        prepare_worktree.prepare_worktree(record, run, job, turn)
    protected_files.note(record, run, job)
    ignored_data.hold(record, run)
    if job.options.plan_scope:
        job = narrow_scope.narrow_own_job(record, run, job, turn)
    with early_baseline.checking(record, run, job):
        return _work_and_review(record, run, job, turn, execute)


def _work_and_review(record: Record, run: Run, job: Job, turn: Turn, execute: Execute) -> tuple[Record, int] | None:
    with load_review.meanwhile(has_checks=bool(job.checks)):
        if run.attempt == turn.rollback_attempt:
            result = _result_before_doubts(record, run, turn)
        elif run.attempt == turn.recheck_attempt:
            result = _result_before_block(record, run)
        else:
            turn, result = execute(record, run, job, turn)
    run, end = _note_end(record, run, job, turn, result)
    if not supervise_process.Supervision.cancelled:
        return _follow_up(record, run, job, turn, end)
    if run.looping:
        raise supervise_process.Cancelled
    return None


def _note_end(record: Record, run: Run, job: Job, turn: Turn, result: ExecutorResult) -> tuple[Run, Snapshot | None]:
    if run.in_worktree and not (run.root / ".git").exists():
        problem = f"the worktree {run.root} was deleted during the run"
        raise RepositoryError(problem, "`aiox-delegate iterate` makes a new one")
    try:
        end = observe.record_end(record, run)
        if run.attempt == turn.doubts_attempt and end and end.trees == turn.started_from:
            result = _with_earlier_work_standing(record, run, result)
    finally:
        run = record.apply(transitions.executor_ended, result, may_retry=turn.last_attempt is not None)
        run_dir.publish(record, run, job, turn)
    return run, end


def _follow_up(record: Record, run: Run, job: Job, turn: Turn, end: Snapshot | None) -> tuple[Record, int] | None:
    from aiox_delegate.attempt import after_attempt  # Start-up: the executor does not wait for the review to load.

    return after_attempt.follow_up(record, run, job, turn, end)


def _with_earlier_work_standing(record: Record, run: Run, result: ExecutorResult) -> ExecutorResult:
    """The work was finished before its doubts were fed back. A call that then failed, and changed nothing, is void."""
    if result.status in ("completed", "cancelled") or run.previous is None:
        return result
    run_dir.note_decision(record, run, f"the doubts got no answer, so the earlier work stands: {result.reason}")
    _keep_message(record, run, Report(message=record.store.record(run.previous).get("message", str) or ""))
    return replace(result, status="completed", exit_code=0, reason=None, failure=None)


def _result_before_doubts(record: Record, run: Run, turn: Turn) -> ExecutorResult:
    """The tree is back as the finished attempt left it, so that attempt's report holds again."""
    finished = next(each for each in record.attempts() if each.stored().attempt + 1 == turn.doubts_attempt)
    _keep_message(record, run, Report(message=finished.get("message", str) or ""))
    return ExecutorResult(status="completed", exit_code=0, denied=finished.stored().denied)


def _result_before_block(record: Record, run: Run) -> ExecutorResult:
    """The work is as the blocked attempt left it, and a further attempt goes on with its conversation."""
    blocked = record.attempts()[-2]
    _keep_message(record, run, Report(message=blocked.get("message", str) or ""))
    before = blocked.stored()
    return ExecutorResult(
        status="completed",
        exit_code=0,
        denied=before.denied,
        session=before.session,
        session_usage=before.session_usage,
    )


def _execute(record: Record, run: Run, job: Job, turn: Turn) -> tuple[Turn, ExecutorResult]:
    has_looked = any(each.has("preflight") for each in record.attempts())
    if job.mode != "preflight" or has_looked:
        return _work(record, run, job, turn)
    looked = _look_ahead(record, run, job, turn)
    if looked.status != "completed":
        return turn, looked
    turn, worked = _work(record, run, job, turn)
    return turn, replace(worked, usage=total([worked.usage, looked.usage]))


def _look_ahead(record: Record, run: Run, job: Job, turn: Turn) -> ExecutorResult:
    """A read-only pass, which is `completed` only if it leaves no question open."""
    call = call_provider.Call(provider=run.provider, purpose="preflight", sandbox="read-only")
    prompt = prompts.render("preflight.md", job.templates, brief=job.brief)
    ending, report = _perform(record, run, job, turn, call, prompt)
    result = replace(_result(record, job, ending, report), session=None)
    if result.status in ("completed", "blocked") and not report.failure:
        questions = prompts.open_questions(report.message)
        record.write("preflight", questions)
        run_dir.note_decision(record, run, f"preflight found {'open questions' if questions else 'no open question'}")
        if not questions:
            return replace(result, status="completed", reason=None)
        result = replace(result, status="blocked", reason=_redacted(record, questions))
    _keep_message(record, run, report)
    return result


def _work(record: Record, run: Run, job: Job, turn: Turn) -> tuple[Turn, ExecutorResult]:
    call = call_provider.Call(
        provider=run.provider, sandbox=job.sandbox, resume=turn.resume, earlier_usage=turn.earlier_usage
    )
    ending, report = _perform(record, run, job, turn, call, run_dir.prompt_of(job, turn))
    never_began = report.failure and report.failure.kind == "other" and not (report.session or report.message)
    if turn.resume and never_began and ending.stop is None:
        said = "the conversation could not be resumed: starting afresh with the full prompt"
        run_dir.note_decision(record, run, said)
        fresh = call_provider.describe(record, run, job, replace(call, resume=None))[2]
        return _work(record, run, job, replace(turn, resume=None, argv=fresh.argv))
    _keep_message(record, run, report)
    return turn, _result(record, job, ending, report)


def _perform(
    record: Record, run: Run, job: Job, turn: Turn, call: call_provider.Call, prompt: str
) -> tuple[supervise_process.Ending, Report]:
    return call_provider.perform(record, run, job, call, prompt, UsageLimits(record, run, job, turn).wait_out)


def _keep_message(record: Record, run: Run, report: Report) -> None:
    message = Redactor.of(record).text(report.message)
    record.write("message", message)
    run_dir.put(run, run.output.name, message)


def _result(record: Record, job: Job, ending: supervise_process.Ending, report: Report) -> ExecutorResult:
    result = ExecutorResult(
        status="completed",
        exit_code=ending.exit_code if ending.exit_code >= 0 else 128 - ending.exit_code,
        session=report.session,
        denied=report.denied,
        usage=report.usage,
        session_usage=report.session_usage,
    )
    if ending.stop == "cancelled":
        return replace(result, status="cancelled", reason="cancelled")
    if ending.stop == "idle":
        reason = f"the executor gave no output for {job.idle_timeout:g} s"
        return replace(result, status="timed-out", reason=reason, exit_code=124)
    if ending.stop == "timeout":
        reason = f"the executor was not done after {job.timeout:g} s"
        return replace(result, status="timed-out", reason=reason, exit_code=124)
    if report.failure:
        reason = shorten(_redacted(record, report.failure.message), 2000)
        status: Status = "blocked" if report.failure.kind == "cap" else "failed"
        return replace(result, status=status, reason=reason, failure=report.failure.kind)
    if reason_given := prompts.blocked_reason(report.message):
        return replace(result, status="blocked", reason=_redacted(record, reason_given))
    return result


def _redacted(record: Record, reason: str) -> str:
    """A reason is printed, goes into the next prompt, and may be written into a task file."""
    return Redactor.of(record).text(reason)
