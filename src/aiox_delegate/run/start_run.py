"""Starting a run: the pre-conditions, the record, the baseline and the supervisor."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.model.config import Config
from aiox_delegate.model.errors import InputError, PolicyError, RepositoryError, some
from aiox_delegate.model.job import Job, Launched, Options, Turn, first_turn
from aiox_delegate.model.run import Run
from aiox_delegate.providers import call_provider
from aiox_delegate.run import planning_pass, preconditions, supervisor
from aiox_delegate.run.detach import detach
from aiox_delegate.run.plan_job import Plan
from aiox_delegate.run.reserve_run import named, open_gate, reserved, save, vet
from aiox_delegate.run.work_site import Site
from aiox_delegate.store import run_dir
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record, Store
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import processes
from aiox_delegate.tasks import update_story
from aiox_delegate.tasks.gates import pipeline
from aiox_delegate.tree import baseline, ignored_data, observe, worktree
from aiox_delegate.tree.working_state import Survey


def start(planned: Plan, *, dry_run: bool = False) -> Launched:
    store = Store.near(planned.site.workdir)
    run = new_run(planned, store)
    turn = first_turn(planned.job)
    preview = vet(store, run, planned.job, turn)
    preconditions.require_delegable(planned)
    planned = planned.warned(preconditions.require_its_turn(planned, store))
    gate = update_story.gated(run, planned.job.task)
    if dry_run:
        if gate:
            pipeline.check_start(gate, checks=[check.command for check in planned.job.checks])
        return replace(preview, job=planned.job)
    require_ready(planned.job, planned.provider, planned.site.root)
    if planned.job.options.worktree:
        return _in_worktree(planned, store, run, turn)
    return _in_place(planned, store, run, turn)


def _run_base(site: Site, options: Options) -> Path:
    configured = os.path.expanduser(site.project.config.external_executors.run_dir)
    return (site.workdir / (options.run_dir or configured)).resolve()


def unnamed_run(site: Site, options: Options, slug: str, provider: str) -> Run:
    """A run in the user's tree, which `reserved` has yet to give its name and its directory."""
    return Run(
        name="",
        slug=slug,
        created_ns=0,
        provider=provider,
        run_dir=_run_base(site, options) / "unnamed",
        checkout=site.root,
        root=site.root,
        workdir=site.workdir,
    )


def new_run(planned: Plan, store: Store) -> Run:
    options = planned.job.options
    run = unnamed_run(planned.site, options, planned.slug, planned.provider)
    run = replace(run, story=planned.story, task_id=planned.job.task.id)
    return named(run, store, "", own_worktree=options.worktree)


def require_enabled(config: Config) -> None:
    if not config.external_executors.enabled:
        raise PolicyError("delegation is off in this project", "run `aiox-delegate init` to turn it on")
    if processes.depth() >= config.external_executors.max_depth:
        problem = f"delegation is already nested {processes.depth()} deep"
        raise PolicyError(problem, "do this work yourself; external_executors.max_depth sets the limit")


def require_ready(job: Job, provider: str, root: Path) -> None:
    require_enabled(job.config)
    if job.options.temporal and not planning_pass.is_due(job):  # Only that pass calls the provider on this machine.
        return
    call_provider.executable(providers.find(provider, job.config.providers), root / job.project)


def hand_over(record: Record, lock: int, launched: Launched) -> Launched:
    run = replace(launched.run, pid=detach(record, lock, supervisor.supervise))
    run_dir.publish(record, run, launched.job, launched.turn)
    return replace(launched, run=run)


def require_vacant(store: Store, root: Path) -> Record | None:
    """Gives the run that last worked in this tree."""
    occupant = store.occupant(root)
    if occupant and occupant.is_live():
        problem = f"the run {occupant.name} is working in this tree"
        if occupant.stored().token in os.environ.get(processes.TOKENS, "").split():
            raise PolicyError(f"{problem}, and this command is nested inside it", "do this work yourself")
        raise RepositoryError(problem, f"use --worktree, or wait for it: aiox-delegate wait {occupant.name}")
    if occupant and occupant.intent.exists():
        hint = f"finish it by running the same aiox-review command on {occupant.name} again"
        raise RepositoryError(f"an accept or reject of {occupant.name} was cut short", hint)
    return occupant


def _in_place(planned: Plan, store: Store, prototype: Run, turn: Turn) -> Launched:
    site, job = planned.site, planned.job
    with store.lock_tree(site.root, seconds=10):
        occupant = require_vacant(store, site.root)
        if occupant:
            with suppress(InputError):  # A damaged record must not keep the tree from being used.
                observe.clear_leftovers(occupant, _sealed(occupant))
        survey = baseline.survey_for(store, prototype, site.git) if site.git else None
        uncommitted = _users_uncommitted(survey, store, job.guarded_files) if survey else []
        undecided = _undecided_author(occupant, uncommitted) if occupant and uncommitted else None
        if uncommitted and not (job.options.allow_dirty or job.options.skip_git_check):
            raise _refusal_of(Redactor.here().within(uncommitted), undecided)
        if undecided:
            warning = f"the run {undecided} can no longer be accepted or rejected, and its work now counts as yours"
            job = replace(job, warnings=(*job.warnings, warning))
        with reserved(store, prototype) as (record, run, lock):
            has_written = open_gate(run, job)
            if survey and site.git:
                if has_written:
                    survey = baseline.survey_for(store, run, site.git)
                frozen = baseline.freeze(survey, record, run, job)
                job = replace(job, warnings=(*job.warnings, *ignored_data.warnings(run.root, frozen, record.folder)))
            launched = vet(store, run, job, turn)
            save(record, launched)
            store.occupy(site.root, run.name)
    if occupant:
        baseline.forget(occupant, copies_too=False)
    return hand_over(record, lock, launched)


def _sealed(occupant: Record) -> Run:
    run = occupant.load()
    if occupant.end.exists() and run.status not in ("running", "lost"):
        return run
    return observe.seal(occupant)


def _undecided_author(occupant: Record, uncommitted: Collection[str]) -> str | None:
    """The run's name, if it awaits a decision and some of the uncommitted work is its own."""
    with suppress(InputError):
        review = occupant.review.get()
        is_author = review is None or not {change.path for change in review.changes}.isdisjoint(uncommitted)
        if is_author and occupant.stored().decision is None:
            return occupant.name
    return None


def _refusal_of(uncommitted: list[str], undecided: str | None) -> RepositoryError:
    problem = f"the tree has uncommitted work: {some(uncommitted)}"
    if undecided is None:
        return RepositoryError(problem, "commit or stash it, or pass --allow-dirty or --worktree")
    hint = f"accept or reject that run first with `aiox-review {undecided}`, or pass --worktree"
    return RepositoryError(f"{problem}; the run {undecided} worked here and is undecided", hint)


def _users_uncommitted(survey: Survey, store: Store, exempt: Collection[str]) -> list[str]:
    root = survey.checkout.root
    return [path for path in survey.dirty if path not in exempt and not is_own(store.home, root / path)]


def _in_worktree(planned: Plan, store: Store, prototype: Run, turn: Turn) -> Launched:
    git, job = planned.site.git, planned.job
    assert git
    base = worktree.starting_commit(store, prototype, git, uncommitted=job.options.allow_dirty)
    turn = replace(turn, base=base, checkout_stamp=worktree.checkout_stamp(store, git))
    left_out = () if job.options.allow_dirty else worktree.left_behind(store, git, job.guarded_files)
    return start_in_worktree(store, prototype, replace(job, warnings=(*job.warnings, *left_out)), turn)


def start_in_worktree(store: Store, prototype: Run, job: Job, turn: Turn) -> Launched:
    """The supervisor makes the worktree, so that any number can start at once."""
    with reserved(store, prototype, own_worktree=True) as (record, run, lock):
        open_gate(run, job)
        launched = vet(store, run, job, turn)
        save(record, launched)
    return hand_over(record, lock, launched)
