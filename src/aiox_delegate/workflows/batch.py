"""Planning a batch, and starting it or taking it up again."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import graph
from aiox_delegate.model.errors import InputError, PolicyError, RepositoryError, choose_from
from aiox_delegate.model.job import Job, Options, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Retry, Task
from aiox_delegate.model.text import slug_of
from aiox_delegate.system import files
from aiox_delegate.system.detach import detach
from aiox_delegate.system.store import Record, Store
from aiox_delegate.workflows import batch_state, launch, planning, provision, run_dir, stories
from aiox_delegate.workflows.batch_state import Batch, TaskStatus
from aiox_delegate.workflows.planning import Site

DEFAULT_ATTEMPTS = 2
DEFAULT_PARALLEL = 4


class Ticket(Struct, frozen=True):
    """All that is needed to start one task."""

    run: Run
    job: Job


class BatchPlan(Struct, frozen=True, kw_only=True):
    site: Site
    options: Options
    batch: Batch
    tickets: dict[str, Ticket]

    @property
    def waves(self) -> list[list[str]]:
        blocked = {name for name, (status, _) in self.batch.set_aside.items() if status == "blocked"}
        left_out = blocked | graph.stopped_by(self.batch.needs, blocked)
        return [
            kept for wave in graph.waves(self.batch.needs) if (kept := [name for name in wave if name not in left_out])
        ]

    @property
    def locks(self) -> dict[str, list[str]]:
        return graph.locks({name: ticket.job.scope.allowed for name, ticket in self.tickets.items()})


def plan_batch(paths: Sequence[Path], options: Options, parallel: int = DEFAULT_PARALLEL) -> BatchPlan:
    """Refuses a bad graph, or any task that could not be delegated, before anything starts. Writes nothing."""
    site = planning.find_site(options.workdir, git_required=True)
    options = launch.absolute(replace(options, worktree=True), site)
    store = Store.near(site.workdir)
    found = _gather(paths)
    set_aside: dict[str, tuple[TaskStatus, str]] = {}
    for name, (_, task) in found.items():
        if task.state == "finished":
            set_aside[name] = ("skipped", f"already {task.status}")
        elif task.state == "blocked" and not options.force:
            set_aside[name] = ("blocked", "its file says that it is blocked; --force runs it")
    needs = _needs(found, site)
    graph.waves(needs)
    sites: dict[tuple[str | None, str | None], Site] = {}
    tickets = {}
    for name, (path, task) in found.items():
        if name not in set_aside:
            place = (task.working_directory, task.project_id)
            sites[place] = sites.get(place) or planning.task_site(site, task)
            if sites[place].root != site.root:
                raise InputError(f"task {name} is in another repository, {sites[place].root}", "run a batch there")
            tickets[name] = _ticket(store, sites[place], options, name, path, task, needs[name])
    sources = tuple(sorted(os.path.relpath(path.resolve(), site.root) for path in paths))
    batch = Batch(sources=sources, needs=needs, set_aside=set_aside, order=tuple(found), parallel=parallel, base="")
    return BatchPlan(site=site, options=options, batch=batch, tickets=tickets)


def _gather(paths: Sequence[Path]) -> dict[str, tuple[Path, Task]]:
    found: dict[str, tuple[Path, Task]] = {}
    for path, named in dict(_task_files(paths)).items():
        for task in stories.read(path):
            name = task.id or path.stem
            if name in found:
                raise InputError(
                    f"the id {name} is in both {found[name][0]} and {path}", "give each task an id of its own"
                )
            if named or task.format != "prompt" or task.criteria:
                found[name] = (path, task)
    if not found:
        raise InputError(f"no task in {', '.join(map(str, paths))}", "name story or task files, or folders of them")
    return found


def _task_files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    for path in paths:
        if not path.is_dir():
            yield path.resolve(), True
        for file in sorted(path.rglob("*")):
            if file.suffix in (".md", ".json") and not re.fullmatch(r"(?i)(readme|index|.*[.-]schema)", file.stem):
                yield file.resolve(), False


def _needs(found: dict[str, tuple[Path, Task]], site: Site) -> dict[str, tuple[str, ...]]:
    """A note such as "Task #003" means the file whose name starts with that number."""
    aliases: dict[str, str | None] = {}
    for name, (path, task) in found.items():
        stem = path.stem if task.format != "foundry" else name
        for alias in {_plain(name), _plain(stem), _plain(stem.partition("-")[0])}:
            aliases[alias] = None if alias in aliases else name

    def resolve(reference: str) -> str | None:
        return reference if reference in found else aliases.get(_plain(reference))

    needs: dict[str, dict[str, None]] = {name: {} for name in found}
    for name, (_, task) in found.items():
        for reference in task.depends_on if task.state != "finished" else ():
            if other := resolve(reference):
                needs[name][other] = None
            elif not _is_finished_elsewhere(reference, site):
                hint = f"add it to the batch, finish it first, or {choose_from(reference, list(found)[:50])}"
                raise InputError(f"task {name} depends on {reference}, which is not in the batch", hint)
        for other in filter(None, map(resolve, task.blocks)):
            needs[other][name] = None
    to_do = [name for name, (_, task) in found.items() if task.state != "finished"]
    return {name: tuple(other for other in needs[name] if found[other][1].state != "finished") for name in to_do}


def _plain(reference: str) -> str:
    return re.sub(r"^(?:(?:story|task)[ -]?)?#?0*(?=.)|\.md$", "", reference.casefold())


def _is_finished_elsewhere(reference: str, site: Site) -> bool:
    try:
        return stories.pick(stories.locate(reference, site.project), reference).state == "finished"
    except InputError:
        return False


def _ticket(
    store: Store, site: Site, options: Options, name: str, path: Path, task: Task, needs: Sequence[str]
) -> Ticket:
    own = replace(
        options,
        slug=name if re.search(r"[A-Za-z0-9]", name) else "task",
        provider=task.provider or options.provider,
        model=task.model or (options.model if task.provider in (None, options.provider) else None),
        allow=() if task.allowed else options.allow,
        attempts=None,
        mode="preflight" if (options.mode or task.mode) == "preflight" else "yolo",
    )
    planned = planning.plan_task(
        own, site, path, replace(task, retry=task.retry or Retry(options.attempts or DEFAULT_ATTEMPTS))
    )
    try:
        planning.require_delegable(planned)
    except PolicyError as error:
        hint = (
            error.hint if planned.job.task.allowed else "give it affects_files or an Allowed section, or pass --allow"
        )
        raise PolicyError(f"task {name}: {error.message}", hint) from error
    run = replace(launch.new_run(planned, store), task_id=name)
    launch.vet(store, run, planned.job, Turn())
    if gate := stories.gated(run, task):
        from aiox_delegate.workflows import pipeline

        pipeline.check_start(gate, checks=[check.command for check in planned.job.checks], assume_done=needs)
    return Ticket(run, planned.job)


def start_batch(planned: BatchPlan) -> Run:
    """Returns at once. The same files, while their batch is undecided, continue it."""
    from aiox_delegate.workflows.scheduler import schedule

    site, store = planned.site, Store.near(planned.site.workdir)
    assert site.git
    launch.require_enabled(site.project.config)
    for ticket in {ticket.run.provider: ticket for ticket in planned.tickets.values()}.values():
        launch.require_ready(ticket.job, ticket.run.provider, site.root)
    with store.lock_tree(site.root, seconds=10):
        record = _unfinished(store, planned)
        if record and record.is_live():
            return record.load()
        if record:
            lock = _take_up(record, planned)
        else:
            stem = Path(planned.batch.sources[0]).stem
            prototype = Run(
                kind="batch",
                name="",
                slug=slug_of(planned.options.slug or f"batch-{stem}") or "batch",
                created_ns=0,
                provider="batch",
                run_dir=launch.run_base(site, planned.options) / "unnamed",
                checkout=site.root,
                root=site.root,
                workdir=site.workdir,
            )
            with launch.reserved(store, prototype) as (record, run, lock):
                base = provision.starting_commit(store, run, site.git, uncommitted=planned.options.allow_dirty)
                batch_state.move_branch(site.git, run.name, base)
                record.write("turn", Turn(base=base))
                record.write("tickets", planned.tickets)
                record.write("batch", replace(planned.batch, base=base))
                record.write("run", run)
        detach(record, lock, schedule)
    run = replace(record.stored(), status="running")
    run_dir.publish_batch(record, run)
    return run


def _unfinished(store: Store, planned: BatchPlan) -> Record | None:
    """The undecided batch of these files, unless a task that it has merged now asks for something else."""
    for run in store.newest_first():
        if isinstance(run, Run) and run.kind == "batch" and run.decision is None and run.checkout == planned.site.root:
            record = store.record(run.name)
            if record.read("batch", Batch).sources != planned.batch.sources:
                continue
            if record.has("intent"):
                raise RepositoryError(f"{run.name} is half accepted", f"finish it: aiox-review {run.name} --accept")
            before = record.read("tickets", dict[str, Ticket])
            begun = [state for state in batch_state.states(record) if state.status in ("integrated", "running")]
            tickets = planned.tickets
            if all(each.id in tickets and tickets[each.id].job.task == before[each.id].job.task for each in begun):
                return record
            if run.status == "running" or any(state.status == "running" for state in begun):
                raise RepositoryError(
                    f"{run.name} is running these files as they were", f"aiox-delegate cancel {run.name}"
                )
            return None
    return None


def _take_up(record: Record, planned: BatchPlan) -> int:
    if record.stored().status == "blocked":  # It ran to its end, so asking again means trying the blocked tasks again.
        for state in batch_state.states(record):
            if state.status == "blocked" and state.run:
                record.store.record(state.run.name).update(decision="superseded")
    lock = files.acquire(record.life_lock)
    record.write("tickets", planned.tickets)
    record.write("batch", replace(planned.batch, base=record.read("batch", Batch).base))
    record.update(status="running", reason=None, verdict=None, ended_ns=None, pid=None, exit_code=None)
    record.discard("review")
    return lock
