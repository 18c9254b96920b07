"""Planning a batch: every task becomes a frozen job before anything starts."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.attempt import missing_work, plan_job, refuse_work, reserve_run, start_run, work_site
from aiox_delegate.attempt.plan import Plan
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.batch import find_tasks
from aiox_delegate.calls import call_provider
from aiox_delegate.changes import starting_point
from aiox_delegate.merging.batch_branch import Batch, TaskStatus
from aiox_delegate.model import caps, graph
from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.model.job import Job, Options, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Retry, Task
from aiox_delegate.project.load_config import OWN_FILE
from aiox_delegate.store.records import Record, Store
from aiox_delegate.stories import update_story

DEFAULT_ATTEMPTS = 2
DEFAULT_PARALLEL = 4
MOST_ON_WORKERS = 256  # By default. Below it, the number of their free slots is the limit.


class Ticket(Struct, frozen=True):
    """All that is needed to start one task."""

    run: Run
    job: Job
    earlier_tasks: tuple[Task, ...] = ()  # The task as it was before each amendment.

    def asks_for(self, task: Task) -> bool:
        """Whether work done for `task` serves, however its status or its number of attempts has changed since."""
        return any(
            own == replace(task, status=own.status, state=own.state, retry=own.retry, warnings=own.warnings)
            for own in (self.job.task, *self.earlier_tasks)
        )


class BatchPlan(Struct, frozen=True, kw_only=True):
    site: Site
    options: Options
    batch: Batch
    tickets: dict[str, Ticket]

    @property
    def held_up(self) -> set[str]:
        """The tasks whose files say that they are blocked, and their dependents."""
        blocked = {name for name, (status, _) in self.batch.set_aside.items() if status == "blocked"}
        return set(graph.with_dependents(self.batch.needs, blocked))

    @property
    def waves(self) -> list[list[str]]:
        left_out = self.held_up
        found = []
        for wave in graph.waves(self.batch.needs):
            found.append([name for name in wave if name not in left_out])
        return [wave for wave in found if wave]

    @property
    def locks(self) -> dict[str, list[str]]:
        return graph.locks({name: ticket.job.scope.allowed for name, ticket in self.tickets.items()})


def plan_batch(paths: Sequence[Path], options: Options, parallel: int | None = None) -> BatchPlan:
    """Refuses a bad graph, or any task that could not be delegated, before anything starts. Writes nothing."""
    _require_fitting(options)
    parallel = parallel or (MOST_ON_WORKERS if options.temporal else DEFAULT_PARALLEL)
    site = work_site.find_site(options.workdir, git_required=True)
    assert site.git
    options = plan_job.absolute(replace(options, worktree=True), site)
    store = Store.near(site.workdir)
    found = find_tasks.gather(paths)
    sources = tuple(sorted(site.from_root(path.resolve()) for path in paths))
    if earlier := undecided_batch(store, site, sources):
        options = _with_kept_caps(options, earlier)
    needs, doubts = find_tasks.needs(found, site.project, force=options.force)
    graph.waves(needs)
    left_out = () if options.allow_dirty else _left_behind(store, site, [path for path, _ in found.values()])
    office = _TicketOffice(store, site, options)
    set_aside: dict[str, tuple[TaskStatus, str]] = {}
    tickets = {}
    for name, (path, task) in found.items():
        if name not in needs:
            set_aside[name] = ("skipped", find_tasks.why_left_out(task))
        elif task.state == "blocked" and not options.force:
            set_aside[name] = ("blocked", "its file says that it is blocked; --force runs it")
        else:
            warned = replace(task, warnings=(*task.warnings, *doubts.get(name, ()), *left_out))
            tickets[name] = office.ticket(name, path, warned, needs[name])
    missing_work.require_committed(store, site, options, [found[name] for name in tickets])
    batch = Batch(sources=sources, needs=needs, set_aside=set_aside, order=tuple(found), parallel=parallel, base="")
    return BatchPlan(site=site, options=options, batch=batch, tickets=tickets)


def undecided_batch(store: Store, site: Site, sources: tuple[str, ...]) -> Record | None:
    for run in store.newest_first():
        if not isinstance(run, Run) or run.kind != "batch" or run.decision or run.checkout != site.root:
            continue
        record = store.record(run.name)
        if record.read("batch", Batch).sources == sources:
            return record
    return None


def _with_kept_caps(options: Options, batch: Record) -> Options:
    """A cap stays until it is replaced."""
    ticket = next(iter(batch.read("tickets", dict[str, Ticket]).values()), None)
    if ticket is None:
        return options
    return replace(options, **caps.given(ticket.job.options) | caps.given(options))


def _require_fitting(options: Options) -> None:
    if bool(options.temporal) != bool(options.remote):
        raise InputError("--temporal and --remote go together", "give the server's HOST:PORT and a git remote's name")
    if options.best_of is not None:
        raise InputError("a batch cannot run the best of several candidates", "use best_of with a single task")


def _left_behind(store: Store, site: Site, task_files: Sequence[Path]) -> tuple[str, ...]:
    """A warning, if the checkout holds uncommitted work besides the task files and the configuration."""
    assert site.git
    own_files = {site.from_root(path) for path in {*task_files, site.project.folder / OWN_FILE}}
    return starting_point.left_behind(store, site.git, own_files)


class _TicketOffice:
    """What tasks have in common, a folder or a provider's command, is worked out once."""

    def __init__(self, store: Store, site: Site, options: Options) -> None:
        self.store, self.site, self.options = store, site, options
        self.sites: dict[tuple[str | None, str | None], Site] = {}
        self.vetted: dict[tuple[Path, str, str | None], Run] = {}

    def ticket(self, name: str, path: Path, task: Task, needs: Sequence[str]) -> Ticket:
        planned = self._plan(name, path, task)
        job, kind = planned.job, (planned.site.workdir, planned.provider, planned.job.model)
        if kind not in self.vetted:
            self.vetted[kind] = reserve_run.vet(self.store, start_run.new_run(planned, self.store), job, Turn()).run
        call_provider.require_fit(providers.find(planned.provider, job.config.providers), job.brief)
        run = replace(self.vetted[kind], slug=planned.slug, story=planned.story, task_id=name)
        if gate := update_story.gated(run, task):
            from aiox_delegate.stories.staged import pipeline

            pipeline.check_start(gate, checks=[check.command for check in job.checks], assume_done=needs)
        return Ticket(run, job)

    def _plan(self, name: str, path: Path, task: Task) -> Plan:
        given = self.options
        own = replace(
            given,
            slug=name if re.search(r"[A-Za-z0-9]", name) else "task",
            provider=task.provider or given.provider,
            model=task.model or (given.model if task.provider in (None, given.provider) else None),
            allow=() if task.allowed else given.allow,
            attempts=None,
            mode="preflight" if (given.mode or task.mode) == "preflight" else "yolo",
        )
        task = replace(task, retry=task.retry or Retry(given.attempts or DEFAULT_ATTEMPTS))
        planned = plan_job.plan_task(own, self._site_of(name, task), path, task)
        try:
            refuse_work.require_delegable(planned)
        except PolicyError as error:
            hint = error.hint
            if not planned.job.task.allowed:
                hint = f"give it an Allowed section, pass --allow, or set {refuse_work.DEFAULT_SCOPE}"
            if task.state == "draft" and not own.force:
                hint = "make it ready, give the batch only the other tasks' files, or pass --force to run it too"
            raise PolicyError(f"task {name}: {error.message}", hint) from error
        return planned

    def _site_of(self, name: str, task: Task) -> Site:
        place = (task.working_directory, task.project_id)
        if place not in self.sites:
            self.sites[place] = work_site.task_site(self.site, task)
        site = self.sites[place]
        if site.root != self.site.root:
            problem = f"task {name} is in another repository, {site.root}"
            raise InputError(problem, "start a separate batch in that repository")
        return site
