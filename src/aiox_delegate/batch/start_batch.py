"""Starting a batch, or taking it up again."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.batch import batch_branch, scheduler
from aiox_delegate.batch.plan_batch import BatchPlan, undecided_batch
from aiox_delegate.batch.workers import remote_refs
from aiox_delegate.model import transitions
from aiox_delegate.model.batch import PlannedTask
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import slug_of
from aiox_delegate.run import reserve_run, start_run
from aiox_delegate.run.detach import detach
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import files
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import worktree

PlannedTasks = Mapping[str, PlannedTask]


def start_batch(planned: BatchPlan) -> Run:
    """Returns at once. The same files, while their batch is undecided, continue it."""
    site, store = planned.site, Store.near(planned.site.workdir)
    start_run.require_enabled(site.project.config)
    require_ready(planned.planned_tasks, site.root)
    with store.lock_tree(site.root, seconds=10):
        record = _unfinished(store, planned)
        if record and record.is_live():
            _require_same_caps(record, planned.planned_tasks)
            return record.load()
        if record:
            return _take_up(record, planned)
        return hand_over(*_begin(store, planned), planned.planned_tasks)


def require_ready(planned_tasks: PlannedTasks, root: Path) -> None:
    """Each provider is installed here, or served by a worker."""
    jobs = {(each.run.provider, each.job.sandbox): each.job for each in planned_tasks.values()}
    for (provider, _), job in jobs.items():
        start_run.require_ready(job, provider, root)
    if not _uses_workers(planned_tasks):
        return
    remote_refs.require_sdk()
    from aiox_delegate.batch.workers import coordinator  # The SDK is an extra, and slow to import.

    git, options = Git.discover(root), next(iter(jobs.values())).options
    assert options.temporal and options.remote
    remote_refs.Remote(git, options.remote).require_known()
    coordinator.require_served(options.temporal, options.remote, remote_refs.project_id(git), jobs.keys())


def hand_over(record: Record, life_lock: int, planned_tasks: PlannedTasks) -> Run:
    # Temporal's SDK has started threads in this process, so a fork of it would not be safe.
    detach(record, life_lock, scheduler.schedule, may_fork=not _uses_workers(planned_tasks))
    run = transitions.still_supervised(record.stored())
    run_dir.publish_batch(record, run)
    return run


def reopen(record: Record, planned_tasks: PlannedTasks) -> Run:
    """Gives a batch that has ended a new scheduler, which finds out for itself what is left to do."""
    life_lock = files.acquire(record.life_lock)
    record.review.discard()
    record.planned_tasks.write(dict(planned_tasks))
    record.apply(transitions.batch_taken_up)
    return hand_over(record, life_lock, planned_tasks)


def _uses_workers(planned_tasks: PlannedTasks) -> bool:
    return any(planned_task.job.options.temporal for planned_task in planned_tasks.values())


def _send_base(record: Record, planned: BatchPlan, base: str) -> None:
    if _uses_workers(planned.planned_tasks):
        assert planned.site.git
        remote_refs.send_base(record, planned.site.git, base, next(iter(planned.planned_tasks.values())).job)


def _begin(store: Store, planned: BatchPlan) -> tuple[Record, int]:
    site = planned.site
    assert site.git
    slug = slug_of(planned.options.slug or f"batch-{Path(planned.batch.sources[0]).stem}") or "batch"
    prototype = replace(start_run.unnamed_run(site, planned.options, slug, "batch"), kind="batch")
    with reserve_run.reserved(store, prototype) as (record, run, life_lock):
        base = worktree.starting_commit(store, run, site.git, uncommitted=planned.options.allow_dirty)
        _send_base(record, planned, base)
        site.git.set_refs({worktree.integrated_ref(run.name): base})
        run_dir.put(run, run.log.name, "")
        record.turn.write(Turn(base=base))
        record.planned_tasks.write(planned.planned_tasks)
        record.batch.write(replace(planned.batch, base=base))
        record.run.write(run)
    return record, life_lock


def _unfinished(store: Store, planned: BatchPlan) -> Record | None:
    """The undecided batch of these files, unless a task that it has merged now asks for something else."""
    record = undecided_batch(store, planned.site, planned.batch.sources)
    if record is None:
        return None
    if record.intent.exists():
        problem = f"{record.name} is half accepted, because its accept was cut short"
        raise RepositoryError(problem, f"finish it: aiox-review {record.name} --accept")
    before, now = record.planned_tasks.read(), planned.planned_tasks
    begun = [state for state in batch_branch.states(record) if state.status in ("integrated", "running")]
    if all(state.id in now and before[state.id].asks_for(now[state.id].job.task) for state in begun):
        return record
    if record.is_live() or any(state.status == "running" for state in begun):
        problem = f"the batch {record.name} is still running an earlier version of these files"
        raise RepositoryError(problem, f"stop it first: aiox-delegate cancel {record.name}")
    return None


def _require_same_caps(record: Record, planned_tasks: PlannedTasks) -> None:
    """The tasks under way would not hear of a new cap."""
    for name, planned_task in record.planned_tasks.read().items():
        old, new = planned_task.job.caps, planned_tasks.get(name, planned_task).job.caps
        if (old.as_usage, old.deadline) != (new.as_usage, new.deadline):
            hint = f"stop it with `aiox-delegate cancel {record.name}`, and then repeat this command"
            raise RepositoryError(f"the batch {record.name} is still running under other caps", hint)


def _take_up(record: Record, planned: BatchPlan) -> Run:
    base = record.batch.read().base
    _send_base(record, planned, base)
    if record.stored().status == "blocked":  # It ran to its end, so asking again means trying the blocked tasks again.
        for state in batch_branch.states(record):
            if state.status == "blocked" and state.run:
                record.store.record(state.run.name).apply(transitions.superseded)
    record.given_up.discard()
    record.batch.write(replace(planned.batch, base=base))
    return reopen(record, planned.planned_tasks)
