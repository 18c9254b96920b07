"""The supervisor: a detached process that sees each attempt through and records how it ended."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from aiox_delegate.checks.worktree_setup import set_up
from aiox_delegate.model import scope, transitions
from aiox_delegate.model.change import Snapshot
from aiox_delegate.model.errors import RepositoryError, described
from aiox_delegate.model.execution import Report, total
from aiox_delegate.model.job import Job, Turn, prompt_of
from aiox_delegate.model.run import Run, Status
from aiox_delegate.model.text import shorten
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.providers import call_provider, prompts
from aiox_delegate.run import after_attempt, carry_work, on_done, planning_pass
from aiox_delegate.run.after_attempt import UsageLimits
from aiox_delegate.run.reserve_run import Attempt
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import processes
from aiox_delegate.system.files import until
from aiox_delegate.system.git import user_index
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.processes import Cancelled, Supervision
from aiox_delegate.system.side_process import SideProcess
from aiox_delegate.tree import baseline, extras, ignored_data, observe, protected_files, worktree
from aiox_delegate.tree.protected_files import is_protected
from aiox_delegate.verdict import executor_report
from aiox_delegate.verdict.evidence import gather

Executor = Callable[[Attempt], ExecutorResult]
_READY_COPIES = 2  # One for the change, and one for the evidence that is gathered beside it.


def supervise(record: Record, life_lock: int, executor: Executor | None = None) -> None:
    """The life of a run. `executor` gets the work done in the run's tree, by default on this machine."""
    attempt = Attempt.of(record, life_lock)
    try:
        while True:
            Supervision.life_lock = attempt.life_lock
            if attempt.record.end.exists():  # A batch has taken up a task whose executor had already finished.
                following = after_attempt.follow_up(attempt, None)
            else:
                _prepare_tree(attempt)
                with _checking_baseline(attempt):
                    result = _get_work_done(attempt, executor or _call_executor)
                    end = _record_end(attempt, result)
                    following = after_attempt.follow_up(attempt, end)
            if following is None:
                break
            os.close(attempt.life_lock)
            attempt = following
    except Cancelled:
        attempt.record.apply(transitions.cancelled)
    except Exception as error:
        attempt.record.apply(transitions.troubled, described(error))
        processes.log_if_unexpected(error)
    Supervision.life_lock = None
    os.close(attempt.life_lock)  # Waiters need not wait for this process to be torn down.
    on_done.announce_end(attempt.record, attempt.job.config, attempt.job.project)


def _prepare_tree(attempt: Attempt) -> None:
    record, run, job, turn = attempt.record, attempt.run, attempt.job, attempt.turn
    if run.previous:
        baseline.forget(record.store.record(run.previous))
    if turn.pause:
        carry_work.over_a_wait(record, run, job, lambda: until(lambda: Supervision.cancelled, turn.pause))
    if Supervision.cancelled:
        raise Cancelled
    if run.in_worktree and not record.baseline.exists():
        _prepare_worktree(record, run, job, turn)
    protected_files.note(record, run, job)
    ignored_data.hold(record, run)
    if planning_pass.is_due(job):
        attempt.job = planning_pass.make_for_own_job(record, run, job, turn)


def _prepare_worktree(record: Record, run: Run, job: Job, turn: Turn) -> None:
    """Checks out the base, sets it up, takes the baseline, and only then lays earlier work on top."""
    assert turn.base
    was_set_up = run.previous is not None and record.store.record(run.previous).baseline.exists()
    git = worktree.add(record.store, run.root, turn.base, reuse=was_set_up)
    if missing := worktree.check_out(git, run.checkout):
        problem = f"your copy of the submodule {missing[0]} lacks the commit that the worktree needs"
        raise RepositoryError(problem, "run `git submodule update --recursive`")
    _bring_extras(record, run, job)
    run.workdir.mkdir(parents=True, exist_ok=True)
    if job.config.worktree.setup:
        is_untouched = not extras.changed_since_launch(record).stamp
        set_up(record, run, job, git, is_users_code=is_untouched and worktree.is_users_commit(run, turn.base))
    surveyed = baseline.survey_for(record.store, run, git)
    baseline.freeze(surveyed, record, run, job)
    if turn.carry:
        deltas = surveyed.checkout.diff({"": turn.base}, {"": turn.carry})
        surveyed.checkout.write_out({delta.path: delta.new for delta in deltas}, {"": turn.carry})
        record.turn.write(replace(turn, carry=None))


def _bring_extras(record: Record, run: Run, job: Job) -> None:
    """Copies what `.worktreeinclude` names and, unless `worktree.setup` installs them, the user's dependencies."""
    users = Git.of_checkout(run.checkout)
    lines = list(user_index.status(users, untracked="normal", ignored=True))
    included = worktree.included(users)
    ignored = [
        line.path for line in lines if line.is_ignored and not line.path.startswith((*included, *scope.STANDING))
    ]
    protected = scope.anchor(job.config.review.protected, job.project, forbidding=True)

    def is_private(path: str) -> bool:
        return is_protected(path, protected, ())

    copied, lent = extras.for_a_worktree(run.checkout, ignored, record.store.runs, is_private)
    shared = list(included)
    if job.config.worktree.setup:
        copied, lent = [], list(filter(is_private, lent))
    else:
        shared += [
            folder for folder in worktree.dependencies(users.root, lines) if not folder.startswith(tuple(included))
        ]
    worktree.copy_in(run.checkout, run.root, [*shared, *copied])
    worktree.unshare(run.root, shared)
    record.attempts()[0].lent.write(lent)


@contextmanager
def _checking_baseline(attempt: Attempt) -> Iterator[None]:
    """Checks the baseline while the executor works, so that the review does not have to wait for it."""
    record, job = attempt.record, attempt.job
    has_work = job.checks and record.baseline.exists() and not job.options.temporal  # A worker checks its own baseline.
    if not has_work or threading.active_count() > 1:  # A fork is unsafe with threads.
        yield
        return
    side = SideProcess(partial(gather.check_early, record, attempt.run, job, _READY_COPIES), attempt.life_lock)
    try:
        yield
    finally:
        side.stop()  # If it met trouble, the review has met that too, and tells.


def _get_work_done(attempt: Attempt, executor: Executor) -> ExecutorResult:
    """Some purposes call nobody. Two of them take over the ending of the attempt whose work is in the tree."""
    if not attempt.job.criteria:
        reason = "the planning pass gave no criterion, so no work was started: give one with `iterate --criterion TEXT`"
        return ExecutorResult(status="blocked", exit_code=1, reason=reason)
    if attempt.turn.purpose == "verify":
        attempt.note("the task only asks to verify, so an executor is called only if something fails")
        return ExecutorResult(status="completed", exit_code=0)
    if attempt.turn.purpose == "roll-back":
        finished = after_attempt.finished_before_doubts(attempt.record.attempts()[-2])
        assert finished
        return _taken_over(attempt, finished)
    if attempt.turn.purpose == "recheck":
        blocked = attempt.record.attempts()[-2]
        before = blocked.stored()  # A further attempt goes on with its conversation.
        return replace(_taken_over(attempt, blocked), session=before.session, session_usage=before.session_usage)
    return executor(attempt)


def _taken_over(attempt: Attempt, earlier: Record) -> ExecutorResult:
    _keep_message(attempt, earlier.message.get() or "")
    return ExecutorResult(status="completed", exit_code=0, denied=earlier.stored().denied)


def _record_end(attempt: Attempt, result: ExecutorResult) -> Snapshot | None:
    record, run, turn = attempt.record, attempt.run, attempt.turn
    if run.in_worktree and not (run.root / ".git").exists():
        problem = f"the worktree {run.root} was deleted during the run"
        raise RepositoryError(problem, "`aiox-delegate iterate` makes a new one")
    try:
        end = observe.record_end(record, run)
        if turn.purpose == "answer-doubts" and end and end.trees == turn.started_from:
            result = _with_earlier_work_standing(attempt, result)
    finally:
        attempt.run = record.apply(transitions.executor_ended, result, may_retry=turn.last_attempt is not None)
        run_dir.publish(record, attempt.run, attempt.job, turn)
    return end


def _with_earlier_work_standing(attempt: Attempt, result: ExecutorResult) -> ExecutorResult:
    """The work was finished before its doubts were fed back. A call that then failed, and changed nothing, is void."""
    if result.status in ("completed", "cancelled"):
        return result
    attempt.note(f"the doubts got no answer, so the earlier work stands: {result.reason}")
    _keep_message(attempt, attempt.record.attempts()[-2].message.get() or "")
    return replace(result, status="completed", exit_code=0, reason=None, failure=None)


def _call_executor(attempt: Attempt) -> ExecutorResult:
    has_looked = any(each.preflight.exists() for each in attempt.record.attempts())
    if attempt.job.mode != "preflight" or has_looked:
        return _work(attempt)
    looked = _look_ahead(attempt)
    if looked.status != "completed":
        return looked
    worked = _work(attempt)
    return replace(worked, usage=total([worked.usage, looked.usage]))


def _look_ahead(attempt: Attempt) -> ExecutorResult:
    """A read-only pass, which is `completed` only if it leaves no question open."""
    call = call_provider.Call(provider=attempt.run.provider, purpose="preflight", sandbox="read-only")
    prompt = prompts.render("preflight.md", attempt.job.templates, brief=attempt.job.brief)
    ending, report = _perform(attempt, call, prompt)
    result = replace(_result(attempt, ending, report), session=None)
    if result.status in ("completed", "blocked") and not report.failure:
        questions = executor_report.open_questions(report.message)
        attempt.record.preflight.write(questions or "")
        attempt.note(f"preflight found {'open questions' if questions else 'no open question'}")
        if not questions:
            return replace(result, status="completed", reason=None)
        result = replace(result, status="blocked", reason=_redacted(attempt, questions))
    _keep_message(attempt, report.message)
    return result


def _work(attempt: Attempt) -> ExecutorResult:
    run, job, turn = attempt.run, attempt.job, attempt.turn
    call = call_provider.Call(
        provider=run.provider, sandbox=job.sandbox, resume=turn.resume, earlier_usage=turn.earlier_usage
    )
    ending, report = _perform(attempt, call, prompt_of(job, turn))
    never_began = report.failure and report.failure.kind == "other" and not (report.session or report.message)
    if turn.resume and never_began and ending.stop is None:
        attempt.note("the conversation could not be resumed: starting afresh with the full prompt")
        fresh = call_provider.describe(attempt.record, run, job, replace(call, resume=None))[2]
        attempt.turn = replace(turn, resume=None, argv=fresh.argv)
        return _work(attempt)
    _keep_message(attempt, report.message)
    return _result(attempt, ending, report)


def _perform(attempt: Attempt, call: call_provider.Call, prompt: str) -> tuple[processes.Ending, Report]:
    return call_provider.perform(
        attempt.record,
        attempt.run,
        attempt.job,
        call,
        prompt,
        UsageLimits(attempt.record, attempt.run, attempt.job, attempt.turn).wait_out,
    )


def _keep_message(attempt: Attempt, message: str) -> None:
    shown = _redacted(attempt, message)
    attempt.record.message.write(shown)
    run_dir.put(attempt.run, attempt.run.output.name, shown)


def _result(attempt: Attempt, ending: processes.Ending, report: Report) -> ExecutorResult:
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
        reason = f"the executor gave no output for {attempt.job.idle_timeout:g} s"
        return replace(result, status="timed-out", reason=reason, exit_code=124)
    if ending.stop == "timeout":
        reason = f"the executor was not done after {attempt.job.timeout:g} s"
        return replace(result, status="timed-out", reason=reason, exit_code=124)
    if report.failure:
        reason = shorten(_redacted(attempt, report.failure.message), 2000)
        status: Status = "blocked" if report.failure.kind == "cap" else "failed"
        return replace(result, status=status, reason=reason, failure=report.failure.kind)
    if reason_given := executor_report.blocked_reason(report.message):
        return replace(result, status="blocked", reason=_redacted(attempt, reason_given))
    return result


def _redacted(attempt: Attempt, text: str) -> str:
    """What the executor says is printed, goes into the next prompt, and may be written into a task file."""
    return Redactor.of(attempt.record).text(text)
