"""Every way in which a run's record changes. `Record.apply` saves one, under the record's lock."""

import time

from msgspec import Struct
from msgspec.structs import asdict, replace

from aiox_delegate.model.execution import FailureClass, Usage
from aiox_delegate.model.run import Decision, DiffSize, Run, Status, Verdict


class ExecutorResult(Struct, frozen=True, kw_only=True):
    """How a provider's work ended. The fields are named as in `Run`."""

    status: Status
    exit_code: int | None = None
    reason: str | None = None
    failure: FailureClass | None = None
    session: str | None = None
    denied: tuple[str, ...] = ()
    usage: Usage = Usage()
    session_usage: Usage = Usage()


def supervised(run: Run, pid: int, pid_started: float | None) -> Run:
    return replace(run, pid=pid, pid_started=pid_started)


def executor_ended(run: Run, result: ExecutorResult, *, may_retry: bool) -> Run:
    is_done = result.status == "completed"
    return replace(run, ended_ns=time.time_ns(), looping=may_retry, executor_done=is_done, **asdict(result))


def review_taken_up(run: Run) -> Run:
    """A cancel came after the executor had completed, and only cut the review short."""
    return replace(run, status="completed", reason=None)


def no_further_attempt(run: Run) -> Run:
    return replace(run, looping=False)


def cancelled(run: Run) -> Run:
    return replace(run, status="cancelled", reason="cancelled", ended_ns=time.time_ns())


def blocked(run: Run, reason: str, best_attempt: int | None = None, *, lacks_setup: bool = False) -> Run:
    return replace(run, status="blocked", reason=reason, best_attempt=best_attempt, lacks_setup=lacks_setup)


def capped(run: Run, reason: str) -> Run:
    """A further attempt or task was due, and a cap allows none."""
    return replace(run, status="blocked", reason=reason, failure="cap")


def troubled(run: Run, trouble: str) -> Run:
    """The supervisor met an error. A run that had already ended keeps its status."""
    is_under_way = run.status == "running" or (run.status == "completed" and run.looping)
    if is_under_way:
        return replace(run, status="failed", reason=trouble, failure="other", ended_ns=time.time_ns())
    if run.reason:
        return replace(run, reason=f"{run.reason}; then: {trouble}")
    return replace(run, reason=f"after the executor ended: {trouble}")


def still_supervised(run: Run) -> Run:
    """A run is running for as long as its supervisor lives, since that may still review it or try again."""
    return replace(run, status="running")


def without_supervisor(run: Run) -> Run:
    """A run whose supervisor is gone is lost, unless the supervisor had finished with it."""
    if run.status == "running":
        return replace(run, status="lost", reason="the run's supervisor died before the run ended")
    if run.status == "completed" and run.looping and run.next is None:
        return replace(run, status="lost", reason="the supervisor died between attempts")
    return run


def branch_reviewed(run: Run) -> Run:
    """The review of a branch has no executor, so it is complete when its verdict is."""
    return replace(run, status="completed")


def batch_ended(run: Run, *, blocked_tasks: str, met_a_cap: bool, was_cancelled: bool, usage: Usage) -> Run:
    run = replace(run, usage=usage, ended_ns=time.time_ns())
    if was_cancelled:
        return cancelled(run)
    if met_a_cap:
        return capped(run, f"blocked: {blocked_tasks}; a cap is reached")
    if blocked_tasks:
        return blocked(run, f"blocked: {blocked_tasks}")
    return replace(run, status="completed", reason=None)


def batch_taken_up(run: Run) -> Run:
    ending = dict.fromkeys(("reason", "failure", "verdict", "ended_ns", "pid", "exit_code"))
    return replace(run, status="running", **ending)


def ranked(run: Run, rank: int, slug: str) -> Run:
    """A candidate leaves its best-of run, and from then on is decided like any other run."""
    return replace(run, rank=rank, slug=slug, batch=None)


def winner_chosen(run: Run, winner: str, usage: Usage) -> Run:
    return replace(run, status="completed", ended_ns=time.time_ns(), usage=usage, decision="superseded", next=winner)


def reviewed(run: Run, verdict: Verdict, diff: DiffSize) -> Run:
    return replace(run, verdict=verdict, diff=diff)


def superseded(run: Run, successor: str | None = None) -> Run:
    return replace(run, decision="superseded", next=successor)


def decided(
    run: Run,
    decision: Decision,
    *,
    saved: str | None = None,
    commit: str | None = None,
    branch: str | None = None,
    kept: str | None = None,
) -> Run:
    return replace(run, decision=decision, saved=saved, commit=commit, branch=branch, kept=kept)


def decided_with_batch(run: Run, decision: Decision | None) -> Run:
    """A task shares its batch's decision, unless a later attempt at it had superseded it."""
    return replace(run, decision=run.decision or decision)
