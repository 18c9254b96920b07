"""Best of N: one job is submitted several times, and the candidate with the best evidence stands for the run."""

import os
import time
from contextlib import suppress

from msgspec.structs import replace

from aiox_delegate.attempt import on_done, plan_job, reserve_run, start_run, work_site
from aiox_delegate.attempt.detach import detach
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.attempt.work_site import launch_site
from aiox_delegate.batch import candidates, choose_winner
from aiox_delegate.batch.engines.local import LocalEngine
from aiox_delegate.changes import starting_point
from aiox_delegate.model import ranking, transitions
from aiox_delegate.model.errors import InputError, described
from aiox_delegate.model.job import Job, Options
from aiox_delegate.process.supervise_process import Supervision, log_if_unexpected
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store

_PATIENCE_SECONDS = 15
_TICK_SECONDS = 0.02


def start(options: Options, *, dry_run: bool = False) -> Launched:
    """Refuses what any candidate could not do, before one is started. Returns at once."""
    entries = _entries(options)
    if dry_run:
        return entries[0]
    site = work_site.find_site(options.workdir, git_required=True)
    assert site.git
    for entry in entries:
        start_run.require_ready(entry.job, entry.run.provider, site.root)
    store, first = Store.near(site.workdir), entries[0]
    prototype = replace(start_run.unnamed_run(site, options, first.run.slug, "best-of"), kind="best-of")
    with reserve_run.reserved(store, prototype) as (record, run, life_lock):
        base = starting_point.starting_commit(store, run, site.git, uncommitted=options.allow_dirty)
        site.git.set_refs({run.ref("base"): base})
        stamp = starting_point.checkout_stamp(store, site.git)
        turn = replace(first.turn, base=base, checkout_stamp=stamp, account=run.name)
        record.write("entries", [replace(entry, turn=turn) for entry in entries])
        reserve_run.save(record, Launched(run, first.job, replace(turn, account=None)))
    run = replace(run, pid=detach(record, life_lock, compete))
    run_dir.publish(record, run, first.job, first.turn)
    left_out = () if options.allow_dirty else starting_point.left_behind(store, site.git, first.job.guarded_files)
    return Launched(run, replace(first.job, warnings=(*first.job.warnings, *left_out)), first.turn)


def _entries(options: Options) -> list[Launched]:
    assert options.best_of is not None
    if options.mode == "interactive":
        raise InputError("--best-of runs its candidates unattended", "leave --mode interactive out")
    choices = ranking.choices(options.best_of, options.provider)
    owner = options.provider or (choices[0] or "").partition(":")[0]  # `-m` and `--profile` name things of this one.
    planned: dict[str | None, Launched] = {}
    for choice in dict.fromkeys(choices):
        provider, _, model = (choice or "").partition(":")
        own = replace(options, provider=provider or None, worktree=True, best_of=None)
        if provider != owner:
            own = replace(own, model=None, profile=None)
        plan = plan_job.plan_launch(replace(own, model=model or own.model), launch_site(own, dry_run=True))
        planned[choice] = start_run.start(plan, dry_run=True)
    return [planned[choice] for choice in choices]


def compete(record: Record, life_lock: int) -> None:
    """The supervisor of a best-of run."""
    engine = LocalEngine()
    try:
        _submit_all(record, engine)
        while engine.working and not Supervision.cancelled:
            engine.poll()
            time.sleep(_TICK_SECONDS)
        engine.cancel(_PATIENCE_SECONDS)
        choose_winner.choose(record)
    except Exception as error:
        log_if_unexpected(error)
        engine.cancel(_PATIENCE_SECONDS)
        with suppress(OSError):
            record.apply(transitions.troubled, described(error))
    os.close(life_lock)
    job = record.read("job", Job)
    on_done.announce(record, job.config, job.project)


def _submit_all(record: Record, engine: LocalEngine) -> None:
    store, run = record.store, record.stored()
    names = []
    for number, entry in enumerate(record.read("entries", list[Launched]), 1):
        # While `batch` is set, a candidate tells its story nothing and cannot be decided.
        prototype = replace(entry.run, slug=f"{run.slug}-candidate-{number}", batch=run.name)
        with reserve_run.reserved(store, prototype, own_worktree=True) as (candidate, own, life_lock):
            reserve_run.save(candidate, reserve_run.vet(store, own, entry.job, entry.turn))
        names.append(candidate.name)
        record.write(candidates.DOCUMENT, names)
        engine.submit(candidate.name, candidate, life_lock)
        run_dir.note_decision(record, run, f"{own.provider}: started as {candidate.name}", run.log.name)
