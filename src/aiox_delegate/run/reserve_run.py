"""Giving a run its name, its record and its run directory, and telling its story that it has begun."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Job, Launched, Turn, prompt_of
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import News, Rejected, Resumed
from aiox_delegate.providers import call_provider
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store, worktrees_home
from aiox_delegate.system import files
from aiox_delegate.tasks import formats, update_story
from aiox_delegate.tasks.gates import pipeline


class Attempt(Struct):
    """One attempt at a job, in its supervisor's hands. Its run, job and turn are replaced as they change."""

    record: Record
    run: Run
    job: Job
    turn: Turn
    life_lock: int

    @classmethod
    def of(cls, record: Record, life_lock: int) -> "Attempt":
        return cls(record, record.stored(), record.job.read(), record.turn.read(), life_lock)

    def note(self, decision: str) -> None:
        run_dir.note_decision(self.record, self.run, decision)


def named(run: Run, store: Store, suffix: str, *, own_worktree: bool) -> Run:
    created_ns = time.time_ns()
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(created_ns // 10**9))}-{run.slug}{suffix}"
    root = worktrees_home(store.home) / name if own_worktree else run.root
    return replace(
        run,
        name=name,
        created_ns=created_ns,
        token=os.urandom(8).hex(),
        run_dir=run.run_dir.with_name(name),
        root=root,
        workdir=root / run.workdir.relative_to(run.root),
    )


def vet(store: Store, run: Run, job: Job, turn: Turn) -> Launched:
    """Raises for what the provider cannot honour, and gives the command that would be run."""
    call = call_provider.Call(provider=run.provider, sandbox=job.sandbox, resume=turn.resume)
    provider, _, invocation = call_provider.describe(store.record(run.name), run, job, call)
    call_provider.require_fit(provider, prompt_of(job, replace(turn, resume=None)))
    settings = job.config.external_executors
    for fallback in settings.fallback:
        providers.find(fallback, job.config.providers)
        call_provider.usable(fallback, job)
    call_provider.require_judge(job.config.review.judge, job)
    seconds(settings.max_wait, "external_executors.max_wait")
    return Launched(replace(run, enforced=invocation.enforced), job, replace(turn, argv=invocation.argv))


@contextmanager
def reserved(store: Store, prototype: Run, *, own_worktree: bool = False) -> Iterator[tuple[Record, Run, int]]:
    """A record and a run directory that no other run has, with the lock that shows the run to be alive."""
    store.runs.mkdir(0o700, parents=True, exist_ok=True)
    store.home.chmod(0o700)
    for number in count(1):
        run = named(prototype, store, f"-{number}" * (number > 1), own_worktree=own_worktree)
        record = store.record(run.name)
        try:
            if not run.run_dir.exists():
                record.folder.mkdir(mode=0o700)
                break
        except FileExistsError:
            continue
    lock = files.acquire(record.life_lock)
    try:
        try:
            run_dir.prepare(run.run_dir)
        except OSError as error:
            problem = f"cannot make the run directory {run.run_dir}: {error.strerror}"
            raise InputError(problem, "choose another place with --run-dir") from error
        yield record, run, lock
    except BaseException:
        os.close(lock)
        shutil.rmtree(record.folder, ignore_errors=True)
        shutil.rmtree(run.run_dir, ignore_errors=True)
        raise


def save(record: Record, launched: Launched) -> None:
    """The run itself comes last: a record without it is no run."""
    record.job.write(launched.job)
    record.turn.write(launched.turn)
    for name in (launched.run.log.name, launched.run.output.name):
        run_dir.put(launched.run, name, "")
    if launched.run.batch:
        record.store.record(launched.run.batch).enlist(record.name)
    record.run.write(launched.run)


def tell_story(run: Run, job: Job, news: News) -> bool:
    """Whether the file changed. Runs in several worktrees may have news for one list of tasks at once."""
    with Store.near(run.checkout).lock("stories"):
        return update_story.announce(run, job.task, news)


def open_gate(run: Run, job: Job) -> bool:
    """Whether this wrote to the task's file."""
    if run.batch:
        return False
    is_news = run.previous is None and (job.task.state == "blocked" or _file_follows(run, job))
    has_written = is_news and tell_story(run, job, Resumed(at=files.moment()))
    if gate := update_story.gated(run, job.task):
        pipeline.start(gate, run=run.name, allowed=job.task.allowed, checks=[check.command for check in job.checks])
    return has_written or gate is not None


def tell_story_of_reject(run: Run, job: Job) -> None:
    if _file_follows(run, job):
        with suppress(InputError):  # A file that is gone or broken says nothing false.
            tell_story(run, job, Rejected(status=job.task.status))


def crash_blocks_task(run: Run, job: Job) -> bool:
    return run.status in ("failed", "timed-out") and _file_follows(run, job)


def _file_follows(run: Run, job: Job) -> bool:
    """Beside a run that works in the checkout nothing is written, since that run would be blamed for it."""
    if run.batch or not formats.of(job.task).follows_runs:
        return False
    occupant = Store.near(run.checkout).occupant(run.checkout) if run.in_worktree else None
    return not (occupant and occupant.is_live())
