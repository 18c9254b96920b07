"""Planning a batch: every task gets a name, the tasks that it waits for and a frozen job before anything starts."""

import os
import re
import time
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.batch import batch_branch
from aiox_delegate.model import caps, task_order
from aiox_delegate.model.batch import Batch, PlannedTask, TaskStatus
from aiox_delegate.model.errors import InputError, PolicyError, choose_from
from aiox_delegate.model.job import Job, Options, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Retry, Task
from aiox_delegate.project.load_config import OWN_FILE, Project
from aiox_delegate.providers import call_provider
from aiox_delegate.run import plan_job, planning_pass, preconditions, reserve_run, start_run, work_site
from aiox_delegate.run.plan_job import Plan
from aiox_delegate.run.work_site import Site
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system.processes import Supervision
from aiox_delegate.system.side_process import SideProcess
from aiox_delegate.tasks import find_story, formats, update_story
from aiox_delegate.tasks.find_story import Found, Names, Surroundings
from aiox_delegate.tasks.gates import pipeline
from aiox_delegate.tree import worktree

DEFAULT_ATTEMPTS = 2
DEFAULT_PARALLEL = 4
MOST_ON_WORKERS = 256  # By default. Below it, the number of their free slots is the limit.

Needs = dict[str, tuple[str, ...]]

_PATIENCE_SECONDS = 15
_TICK_SECONDS = 0.02


class BatchPlan(Struct, frozen=True, kw_only=True):
    site: Site
    options: Options
    batch: Batch
    planned_tasks: dict[str, PlannedTask]

    @property
    def held_up(self) -> set[str]:
        """The tasks whose files say that they are blocked, and their dependents."""
        blocked = {name for name, (status, _) in self.batch.set_aside.items() if status == "blocked"}
        return set(task_order.with_dependents(self.batch.needs, blocked))

    @property
    def waves(self) -> list[list[str]]:
        left_out = self.held_up
        found = []
        for wave in task_order.waves(self.batch.needs):
            found.append([name for name in wave if name not in left_out])
        return [wave for wave in found if wave]

    @property
    def locks(self) -> dict[str, list[str]]:
        return task_order.locks(
            {name: planned_task.job.scope.allowed for name, planned_task in self.planned_tasks.items()}
        )


def plan_batch(paths: Sequence[Path], options: Options, parallel: int | None = None) -> BatchPlan:
    """Refuses a bad graph, or any task that could not be delegated, before anything starts. Writes nothing."""
    _require_fitting(options)
    parallel = parallel or (MOST_ON_WORKERS if options.temporal else DEFAULT_PARALLEL)
    site = work_site.find_site(options.workdir, git_required=True)
    assert site.git
    options = plan_job.absolute(replace(options, worktree=True), site)
    store = Store.near(site.workdir)
    found = _gather_tasks(paths, any_text=options.plan_criteria)
    _require_declared(options.inputs, found)
    sources = tuple(sorted(site.from_root(path.resolve()) for path in paths))
    if earlier := undecided_batch(store, site, sources):
        options = _with_kept_caps(options, earlier)
    needs, doubts = _needs(found, site.project, force=options.force)
    task_order.waves(needs)
    left_out = () if options.allow_dirty else _left_behind(store, site, [path for path, _ in found.values()])
    planner = _TaskPlanner(store, site, options)
    set_aside: dict[str, tuple[TaskStatus, str]] = {}
    planned_tasks = {}
    for name, (path, task) in found.items():
        if name not in needs:
            set_aside[name] = ("skipped", _why_left_out(task))
        elif task.state == "blocked" and not options.force:
            set_aside[name] = ("blocked", "its file says that it is blocked; --force runs it")
        else:
            warned = replace(task, warnings=(*task.warnings, *doubts.get(name, ()), *left_out))
            planned_tasks[name] = planner.plan_task(name, path, warned, needs[name])
    if earlier and options.plan_criteria:
        planned_tasks |= _with_earlier_quotations(planned_tasks, earlier)
    preconditions.require_committed(store, site, options, [found[name] for name in planned_tasks])
    finished = tuple(name for name, (_, task) in found.items() if task.state == "finished")
    batch = Batch(
        sources=sources,
        needs=needs,
        set_aside=set_aside,
        finished=finished,
        order=tuple(found),
        parallel=parallel,
        base="",
    )
    return BatchPlan(site=site, options=options, batch=batch, planned_tasks=planned_tasks)


def undecided_batch(store: Store, site: Site, sources: tuple[str, ...]) -> Record | None:
    for run in store.newest_first():
        if not isinstance(run, Run) or not run.is_batch or run.decision or run.checkout != site.root:
            continue
        record = store.record(run.name)
        if record.batch.read().sources == sources:
            return record
    return None


def _with_kept_caps(options: Options, batch: Record) -> Options:
    """A cap stays until it is replaced."""
    planned_task = next(iter(batch.planned_tasks.read().values()), None)
    if planned_task is None:
        return options
    return replace(options, **caps.given(planned_task.job.options) | caps.given(options))


def _with_earlier_quotations(planned_tasks: dict[str, PlannedTask], batch: Record) -> dict[str, PlannedTask]:
    """A batch that goes on keeps the criteria that its work was done for, unless the task's text has changed."""
    kept = {}
    for name, before in batch.planned_tasks.read().items():
        now = planned_tasks.get(name)
        if not (now and now.job.options.plan_criteria and before.job.criteria):
            continue
        if now.job.task.body == before.job.task.body:
            texts = [criterion.text for criterion in before.job.criteria]
            job = planning_pass.with_quoted(now.job, now.run, texts, before.job.notes)
            kept[name] = replace(now, job=job)
    return kept


def _require_fitting(options: Options) -> None:
    if bool(options.temporal) != bool(options.remote):
        raise InputError("--temporal and --remote go together", "give the server's HOST:PORT and a git remote's name")
    if options.best_of is not None:
        raise InputError("a batch cannot run the best of several candidates", "use best_of with a single task")


def _declares(task: Task, entry: str) -> bool:
    return any(declared.name == entry.partition("=")[0] for declared in task.inputs)


def _require_declared(inputs: Sequence[str], found: Found) -> None:
    """Each `--input` goes to the tasks that declare it."""
    for entry in inputs:
        if not any(_declares(task, entry) for _, task in found.values()):
            hint = "`aiox-delegate inspect` lists the inputs of a task"
            raise InputError(f"no task of the batch has an input named {entry.partition('=')[0]}", hint)


def _left_behind(store: Store, site: Site, task_files: Sequence[Path]) -> tuple[str, ...]:
    """A warning, if the checkout holds uncommitted work besides the task files and the configuration."""
    assert site.git
    own_files = {site.from_root(path) for path in {*task_files, site.project.folder / OWN_FILE}}
    return worktree.left_behind(store, site.git, own_files)


class _TaskPlanner:
    """What tasks have in common, a folder or a provider's command, is worked out once."""

    def __init__(self, store: Store, site: Site, options: Options) -> None:
        self.store, self.site, self.options = store, site, options
        self.sites: dict[tuple[str | None, str | None], Site] = {}
        self.vetted: dict[tuple[Path, str, str | None], Run] = {}

    def plan_task(self, name: str, path: Path, task: Task, needs: Sequence[str]) -> PlannedTask:
        planned = self._plan(name, path, task)
        job, kind = planned.job, (planned.site.workdir, planned.provider, planned.job.model)
        if kind not in self.vetted:
            self.vetted[kind] = reserve_run.vet(self.store, start_run.new_run(planned, self.store), job, Turn()).run
        call_provider.require_fit(providers.find(planned.provider, job.config.providers), job.brief)
        run = replace(self.vetted[kind], slug=planned.slug, story=planned.story, task_id=name)
        if gate := update_story.gated(run, task):
            pipeline.check_start(gate, checks=[check.command for check in job.checks], assume_done=needs)
        return PlannedTask(run, job)

    def _plan(self, name: str, path: Path, task: Task) -> Plan:
        given = self.options
        own = replace(
            given,
            slug=name if re.search(r"[A-Za-z0-9]", name) else "task",
            provider=task.provider or given.provider,
            model=task.model or (given.model if task.provider in (None, given.provider) else None),
            allow=() if task.allowed else given.allow,
            attempts=None,
            inputs=tuple(entry for entry in given.inputs if _declares(task, entry)),
            mode="preflight" if (given.mode or task.mode) == "preflight" else "yolo",
        )
        task = replace(task, retry=task.retry or Retry(given.attempts or DEFAULT_ATTEMPTS))
        planned = plan_job.plan_task(own, self._site_of(name, task), path, task)
        try:
            preconditions.require_delegable(planned)
        except PolicyError as error:
            hint = error.hint
            if isinstance(error, preconditions.NoScopeError):
                hint = f"give it an Allowed section, pass --allow, or set {plan_job.DEFAULT_SCOPE}"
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


def _gather_tasks(paths: Sequence[Path], *, any_text: bool) -> Found:
    """Every plan counts from 1. In a batch of several, an id therefore starts with the name of its plan's folder."""
    listed = find_story.tasks_at(paths, any_text=any_text)
    plan_folders = {path.parent for path, tasks in listed.items() if any(formats.of(task).is_plan for task in tasks)}
    found: Found = {}
    for path, tasks in listed.items():
        for task in tasks:
            name = task.id or path.stem
            if formats.of(task).ids_repeat and len(plan_folders) > 1:
                name = _in_plan(path, name)
            if name in found:
                problem = f"the id {name} is in both {found[name][0]} and {path}"
                raise InputError(problem, "give each task an id of its own")
            found[name] = (path, task)
    return found


def _in_plan(path: Path, task_id: str) -> str:
    return f"{path.parent.name}.{task_id}"


def _needs(found: Found, project: Project, *, force: bool = False) -> tuple[Needs, dict[str, list[str]]]:
    """For each task that is to run, those of the batch that it waits for, and warnings about its notes.

    Finished tasks are left out. So are a plan's shelved tasks and those that depend on them, unless forced.
    """
    notes = _Notes(found, project, force)
    waits = {name: notes.waits_for(name) for name, (_, task) in found.items() if task.state != "finished"}
    for name in waits:
        for other in notes.holds_up(name):
            waits.get(other, []).append(name)
    stated = _among_themselves(waits)
    shelved = {name for name in waits if found[name][1].state == "shelved" and formats.of(found[name][1]).is_plan}
    if shelved and not force:
        for name in shelved | task_order.stopped_by(stated, shelved):
            del waits[name]
    _keep_plans_in_order(waits, found)
    _keep_phases_in_order(waits, found)
    return _among_themselves(waits), notes.warnings


def _among_themselves(waits: dict[str, list[str]]) -> Needs:
    among = {}
    for name, others in waits.items():
        among[name] = tuple(dict.fromkeys(other for other in others if other in waits))
    return among


def _keep_plans_in_order(waits: dict[str, list[str]], found: Found) -> None:
    last_in: dict[Path, str] = {}
    for name, others in waits.items():
        path, task = found[name]
        if task.in_order and path.parent in last_in:
            others.append(last_in[path.parent])
        if formats.of(task).is_plan:
            last_in[path.parent] = name


def _keep_phases_in_order(waits: dict[str, list[str]], found: Found) -> None:
    phases: dict[Path, list[str]] = {}
    for name in waits:
        path, task = found[name]
        if formats.of(task).has_phases:
            phases.setdefault(path.parent, []).append(name)
    for earlier, later in pairwise(sorted(phases)):
        for name in phases[later]:
            waits[name] += phases[earlier]


def _why_left_out(task: Task) -> str:
    """For a task that `needs` leaves out."""
    if task.state == "finished":
        return f"already {task.status}"
    return f"its status is {task.status}; --force runs it" if task.state == "shelved" else "it depends on shelved work"


class _Notes:
    """Reads the dependencies that the tasks of a batch state."""

    def __init__(self, found: Found, project: Project, force: bool) -> None:
        self.found = found
        self.force = force
        self.names = Names(found)
        self.surroundings = Surroundings(project)
        self.warnings: dict[str, list[str]] = {}

    def waits_for(self, name: str) -> list[str]:
        others = []
        for reference in self.found[name][1].depends_on:
            other = self._in_batch(reference, name)
            if other:
                others.append(other)
            else:
                self._require_done(reference, name)
        return others

    def holds_up(self, name: str) -> list[str]:
        others = (self._in_batch(reference, name) for reference in self.found[name][1].blocks)
        return [other for other in others if other]

    def _in_batch(self, reference: str, asker: str) -> str | None:
        path, task = self.found[asker]
        if formats.of(task).is_plan and _in_plan(path, reference) in self.found:
            return _in_plan(path, reference)
        return self.names.resolve(reference, task)

    def _require_done(self, reference: str, name: str) -> None:
        path, task = self.found[name]
        outside = self.surroundings.find(reference, task, path)
        said = f"task {name} depends on {reference}"
        if outside and outside[1].state == "finished":
            return
        if self.force:
            self.warnings.setdefault(name, []).append(f"{said}, which is not known to be finished")
        elif outside:
            hint = f"add {outside[0]} to the batch, finish it first, or pass --force"
            raise InputError(f"{said}, which is neither finished nor in the batch", hint)
        elif formats.of(task).has_exact_ids or self.names.could_name(reference):
            hint = f"add it to the batch, drop the dependency, or {choose_from(reference, list(self.found)[:50])}"
            raise InputError(f"{said}, which is not in the batch", hint)
        else:
            self.warnings.setdefault(name, []).append(f"{said}, which names no task")


def make_planning_passes(record: Record, life_lock: int) -> None:
    """`--plan-scope` for the tasks that have not begun. It comes first, since scopes decide what runs side by side."""
    planned_tasks = record.planned_tasks.read()
    waiting = [name for name, planned_task in planned_tasks.items() if planning_pass.is_due(planned_task.job)]
    if not waiting:
        return
    begun = {state.id for state in batch_branch.states(record) if state.run}
    waiting = [name for name in waiting if name not in begun]
    # The ledger grants money to a run, and these passes all belong to the batch's own.
    has_cost_cap = any(planned_task.job.caps.cost_usd is not None for planned_task in planned_tasks.values())
    at_once = 1 if has_cost_cap else record.batch.read().parallel
    working: dict[str, SideProcess[Job]] = {}
    try:
        while (waiting or working) and not Supervision.cancelled:
            if waiting and len(working) < at_once:
                name = waiting.pop(0)
                working[name] = SideProcess(partial(_make_pass, record, name, planned_tasks[name]), life_lock)
            for name in [name for name, side in working.items() if side.has_ended()]:
                planned_tasks[name] = replace(planned_tasks[name], job=working.pop(name).result())
            time.sleep(_TICK_SECONDS)
    finally:
        for side in working.values():
            side.stop(_PATIENCE_SECONDS)
        record.planned_tasks.write(planned_tasks)


def _make_pass(record: Record, name: str, planned_task: PlannedTask) -> Job:
    """The pass reads the user's checkout, since the task has no worktree yet."""
    batch = record.stored()
    workdir = batch.checkout / planned_task.run.workdir.relative_to(planned_task.run.root)
    run = replace(
        batch,
        provider=planned_task.run.provider,
        workdir=workdir,
        story=planned_task.run.story,
        token=os.urandom(8).hex(),
    )
    job, outcome = planning_pass.make(record, run, planned_task.job, Turn(), f"plan-scope-{planned_task.run.slug}")
    run_dir.note_decision(record, batch, f"{name}: {outcome}", batch.log.name)
    return job
