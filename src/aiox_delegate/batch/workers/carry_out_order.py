"""A worker's work in its clone: what it can serve, and carrying out one order.

An order becomes an ordinary run in a worktree, in a process of its own. Its result is pushed to the remote.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.batch.workers import messages, remote_refs
from aiox_delegate.batch.workers.messages import Answer, Order
from aiox_delegate.batch.workers.remote_refs import Remote
from aiox_delegate.model import transitions
from aiox_delegate.model.config import Config
from aiox_delegate.model.errors import AioxError, InputError, PolicyError, ProviderMissingError
from aiox_delegate.model.execution import Sandbox
from aiox_delegate.model.job import Job, Options, Turn
from aiox_delegate.model.run import FORMAT_VERSION
from aiox_delegate.model.text import one_line, slug_of
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.providers import call_provider
from aiox_delegate.run import reserve_run, start_run, supervisor, work_site
from aiox_delegate.run.work_site import Site
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import processes
from aiox_delegate.system.processes import Supervision
from aiox_delegate.tree import worktree

_UNKNOWN_RESET_SECONDS = 1800
_AFTER_CANCEL_SECONDS = 5

LEASE_SECONDS = 45

_LEVELS: tuple[Sandbox, ...] = get_args(Sandbox)
_REMOTE_SECONDS = 60


class WorkerPlan(Struct, frozen=True, kw_only=True):
    workdir: Path
    address: str
    remote: str
    project: str
    providers: tuple[str, ...]
    sandbox: Sandbox  # The widest level that an order may ask for.
    jobs: int


def levels_up_to(widest: str) -> tuple[Sandbox, ...]:
    return _LEVELS[: _LEVELS.index(widest) + 1]


def plan_worker(
    workdir: Path | None, address: str, remote: str, *, jobs: int, named: tuple[str, ...], sandbox: Sandbox | None
) -> WorkerPlan:
    site = work_site.find_site(workdir, git_required=True)
    assert site.git
    config = site.project.config
    start_run.require_enabled(config)
    hub = Remote(site.git, remote, remote_refs.after(_REMOTE_SECONDS))
    hub.require_known()
    hub.existing("HEAD")
    for name in named:
        _require_installed(site, name)
    return WorkerPlan(
        workdir=site.workdir,
        address=address,
        remote=remote,
        project=remote_refs.project_id(site.git),
        providers=tuple(dict.fromkeys(named)) or _installed(site),
        sandbox=sandbox or config.external_executors.default_sandbox,
        jobs=jobs,
    )


def _require_installed(site: Site, name: str) -> None:
    call_provider.executable(providers.find(name, site.project.config.providers), site.project.folder)


def _installed(site: Site) -> tuple[str, ...]:
    found = []
    for name in (*providers.BUILT_IN, *site.project.config.providers):
        with suppress(ProviderMissingError):
            _require_installed(site, name)
            found.append(name)
    if not found:
        problem = "this machine has no provider to serve"
        raise ProviderMissingError(problem, "install a provider's CLI; `aiox-delegate doctor` shows which ones work")
    return tuple(found)


class Assignment(Struct, frozen=True):
    workdir: str
    remote: str
    sandbox: str
    worker: str
    folder: str


class OrderOutcome(Struct, frozen=True):
    summary: str
    spent_provider: str | None = None  # This worker's login for it is of no use for now.
    spent_until: float = 0.0


def main() -> None:
    processes.become_supervisor()
    _hold_lease()
    try:
        outcome, record = carry_out(Assignment(*sys.argv[1:]))
    except AioxError as error:
        outcome, record = OrderOutcome(error.message[:500]), None
    with suppress(BrokenPipeError):  # The worker may be dead.
        os.write(sys.stdout.fileno(), msgspec.json.encode(outcome) + b"\n")
    if record:
        _clear_away(record)
    os._exit(0)


def _hold_lease() -> None:
    """Cancels this process's run once the worker has died, has closed the lease, or has been frozen for too long."""
    os.set_blocking(sys.stdin.fileno(), False)
    renewed_at = time.monotonic()

    def check(*_: object) -> None:
        nonlocal renewed_at
        is_closed = False
        with suppress(BlockingIOError):
            while os.read(sys.stdin.fileno(), 4096):
                renewed_at = time.monotonic()
            is_closed = True
        if is_closed or time.monotonic() - renewed_at > LEASE_SECONDS:
            processes.Supervision.cancelled = True

    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)


def carry_out(assignment: Assignment) -> tuple[OrderOutcome, Record | None]:
    """Also gives the run whose work has reached the remote, if there is one."""
    site = work_site.find_site(Path(assignment.workdir), git_required=True)
    assert site.git
    remote = Remote(site.git, assignment.remote, lambda: Supervision.cancelled)
    inbox = f"refs/aiox/orders/{os.getpid()}"
    commit = remote.patiently(lambda: remote.fetch(f"{assignment.folder}order", inbox), _note_outage)
    if commit is None:
        return OrderOutcome("the git remote holds no such order from a batch"), None
    site.git.set_refs({inbox: None})
    record, base, work = None, None, None
    try:
        order, earlier_work = messages.unpack(site.git, commit, Order)
        if order.worker != assignment.worker:
            return OrderOutcome("the order is for another worker"), None
        record = _run(site, order, earlier_work, assignment.sandbox)
        base = order.base
        answer, work = messages.answer_for(record)
    except AioxError as error:
        reason = f"the worker {assignment.worker} refused the task: {error.message} ({error.hint})"
        answer = Answer(result=ExecutorResult(status="blocked", reason=reason))
    commit = messages.pack(site.git, answer, base, work)
    _send(site, assignment, commit)
    return _outcome(answer, record), record


def _run(site: Site, order: Order, earlier_work: str | None, widest: str) -> Record:
    """Makes one attempt and reviews it. Whether there is another is for the coordinator to say."""
    _require_acceptable(site, order, widest)
    job, store = _on_this_machine(order.job, site.project.config), Store.near(site.workdir)
    start_run.require_ready(job, order.provider, site.root)
    prototype = start_run.unnamed_run(site, Options(), slug_of(order.slug) or "task", order.provider)
    prototype = replace(prototype, workdir=site.root / order.folder, task_id=order.task_id)
    with reserve_run.reserved(store, prototype, own_worktree=True) as (record, run, life_lock):
        # With an account, the run counts as unattended, and so waits for a usage limit to reset.
        turn = Turn(base=order.base, carry=earlier_work, feedback=order.feedback, account=run.name)
        launched = reserve_run.vet(store, run, job, turn)
        reserve_run.save(record, launched)
    run = record.apply(transitions.supervised, os.getpid(), processes.start_time(os.getpid()))
    run_dir.publish(record, run, job, launched.turn)
    supervisor.supervise(record, life_lock)
    return record.latest()


def _require_acceptable(site: Site, order: Order, widest: str) -> None:
    if order.version != FORMAT_VERSION:
        problem = "the batch was started by another release of aiox-delegate"
        raise InputError(problem, "install the same release on every machine")
    if order.job.sandbox not in levels_up_to(widest):
        problem = f"it asks for the sandbox level {order.job.sandbox}, and this worker allows {widest}"
        raise PolicyError(problem, "start the worker with a wider --sandbox, or the batch with a narrower one")
    for folder in (order.folder, order.job.project, *(check.folder for check in order.job.checks)):
        if not Path(os.path.normpath(site.root / folder)).is_relative_to(site.root):
            raise PolicyError(f"its folder {folder} is outside the repository", "keep tasks inside the repository")


def _on_this_machine(job: Job, own: Config) -> Job:
    """The contract is the coordinator's. What a provider or a check may reach on this machine is the worker's."""
    given = job.config
    review = replace(
        own.review,
        checks=given.review.checks,
        check_timeout=given.review.check_timeout,
        checklist=given.review.checklist,
        judge=given.review.judge,
        protected=(*given.review.protected, *own.review.protected),
    )
    config = replace(
        given,
        dev=replace(given.dev, auto_review=True),
        external_executors=replace(given.external_executors, on_done=None),
        review=review,
        providers=own.providers,
    )
    start_run.require_enabled(own)
    return replace(job, config=config, options=replace(job.options, temporal=None, remote=None))


def _send(site: Site, assignment: Assignment, commit: str) -> None:
    """A cancelled run's work is pushed too, but an outage is then not waited out."""
    assert site.git
    cancelled_at: list[float] = []

    def gives_up() -> bool:
        if Supervision.cancelled and not cancelled_at:
            cancelled_at.append(time.monotonic())
        return bool(cancelled_at) and time.monotonic() - cancelled_at[0] > _AFTER_CANCEL_SECONDS

    remote = Remote(site.git, assignment.remote, gives_up)
    remote.patiently(lambda: remote.push(f"{assignment.folder}answer", commit), _note_outage)


def _note_outage(problem: str) -> None:
    """This process shares the worker's standard error."""
    with suppress(OSError):
        os.write(sys.stderr.fileno(), f"WARNING=waiting, because {one_line(problem)}\n".encode(errors="replace"))


def _outcome(answer: Answer, record: Record | None) -> OrderOutcome:
    result = answer.result
    summary = f"{result.status}: {result.reason}" if result.reason else result.status
    if record is None or result.failure not in ("quota", "authentication"):
        return OrderOutcome(summary[:500])
    asked_for = record.attempts()[0].stored().provider
    return OrderOutcome(summary[:500], asked_for, answer.resets_at or time.time() + _UNKNOWN_RESET_SECONDS)


def _clear_away(record: Record) -> None:
    """The coordinator has the work now, and this clone keeps it under the run's refs until gc."""
    run = record.apply(transitions.superseded)
    worktree.remove(record.store, run.root)


if __name__ == "__main__":
    main()
