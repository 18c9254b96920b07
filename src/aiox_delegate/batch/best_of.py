"""Best of N: one job is submitted several times, and the candidate with the best evidence stands for the run."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from aiox_delegate.batch import rivals
from aiox_delegate.batch.candidates import Standing, candidate_choices, candidates_of, ranked, why_it_won
from aiox_delegate.batch.engines import LocalEngine
from aiox_delegate.batch.rivals import standing_of
from aiox_delegate.model import transitions
from aiox_delegate.model.batch import PlannedCandidate
from aiox_delegate.model.errors import InputError, RepositoryError, StillRunningError, described
from aiox_delegate.model.job import Launched, Options, Turn
from aiox_delegate.model.review import Remarks
from aiox_delegate.providers import spending
from aiox_delegate.run import after_attempt, on_done, plan_job, planning_pass, reserve_run, start_run, work_site
from aiox_delegate.run.detach import detach
from aiox_delegate.run.work_site import launch_site
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import files
from aiox_delegate.system.processes import Cancelled, Supervision, log_if_unexpected
from aiox_delegate.tree import observe, worktree
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling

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
        base = worktree.starting_commit(store, run, site.git, uncommitted=options.allow_dirty)
        site.git.set_refs({run.ref("base"): base})
        stamp = worktree.checkout_stamp(store, site.git)
        turn = replace(first.turn, base=base, checkout_stamp=stamp, account=run.name)
        record.planned_candidates.write([PlannedCandidate(entry.run, entry.job, turn) for entry in entries])
        reserve_run.save(record, Launched(run, first.job, replace(turn, account=None)))
    run = replace(run, pid=detach(record, life_lock, compete))
    run_dir.publish(record, run, first.job, first.turn)
    left_out = () if options.allow_dirty else worktree.left_behind(store, site.git, first.job.guarded_files)
    return Launched(run, replace(first.job, warnings=(*first.job.warnings, *left_out)), first.turn)


def _entries(options: Options) -> list[Launched]:
    assert options.best_of is not None
    if options.mode == "interactive":
        raise InputError("--best-of runs its candidates unattended", "leave --mode interactive out")
    choices = candidate_choices(options.best_of, options.provider)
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
        choose_winner(record)
    except Exception as error:
        log_if_unexpected(error)
        engine.cancel(_PATIENCE_SECONDS)
        with suppress(OSError):
            record.apply(transitions.troubled, described(error))
    os.close(life_lock)
    job = record.job.read()
    on_done.announce_end(record, job.config, job.project)


def _with_common_criteria(record: Record, planned: list[PlannedCandidate]) -> list[PlannedCandidate]:
    """Candidates that each quoted their own criteria could not be compared, so one pass serves them all."""
    first = planned[0]
    if not first.job.options.plan_criteria or first.job.criteria:
        return planned
    run = replace(record.stored(), provider=first.run.provider, story=first.run.story)
    only_criteria = replace(first.job, options=replace(first.job.options, plan_scope=False))
    job, outcome = planning_pass.make(record, run, only_criteria, Turn())
    run_dir.note_decision(record, run, outcome, run.log.name)
    quoted = [criterion.text for criterion in job.criteria]
    return [replace(each, job=planning_pass.with_quoted(each.job, each.run, quoted, job.notes)) for each in planned]


def _submit_all(record: Record, engine: LocalEngine) -> None:
    store, run = record.store, record.stored()
    names = []
    for number, entry in enumerate(_with_common_criteria(record, record.planned_candidates.read()), 1):
        # While `batch` is set, a candidate tells its story nothing and cannot be decided.
        prototype = replace(entry.run, slug=f"{run.slug}-candidate-{number}", batch=run.name)
        with reserve_run.reserved(store, prototype, own_worktree=True) as (candidate, own, life_lock):
            reserve_run.save(candidate, reserve_run.vet(store, own, entry.job, entry.turn))
        names.append(candidate.name)
        record.candidates.write(names)
        engine.submit(candidate.name, candidate, life_lock)
        run_dir.note_decision(record, run, f"{own.provider}: started as {candidate.name}", run.log.name)


def choose_winner(record: Record) -> Record:
    """Gives the winner. This is safe to repeat, so a review can do it for a supervisor that was killed."""
    run = record.stored()
    candidates = _ended_candidates(record)
    order = ranked(_standings(candidates))
    winner = candidates[order[0].run]
    why = _explanation(order)
    winner.remarks.write(Remarks(notes=(why,)))
    for rank, standing in enumerate(order, 1):
        candidate = candidates[standing.run]
        candidate.apply(transitions.ranked, rank, run.slug if rank == 1 else candidate.stored().slug)
    try:
        _tell_story(winner)
    finally:
        run_dir.note_decision(record, run, f"{winner.name} is the {why}", run.log.name)
        record.apply(transitions.winner_chosen, winner.name, spending.spent(record))
    return winner


def _ended_candidates(record: Record) -> dict[str, Record]:
    found = {}
    for candidate in candidates_of(record):
        if candidate.is_live():
            hint = f"wait for it: aiox-delegate wait {candidate.name}"
            raise StillRunningError(f"the candidate {candidate.name} is still running", hint)
        observe.clear_leftovers(candidate, observe.seal(candidate))
        found[candidate.name] = candidate
    if not found:
        raise RepositoryError(f"{record.name} ended before any candidate started", "launch it again")
    return found


def _standings(candidates: dict[str, Record]) -> list[Standing]:
    with suppress(Cancelled):  # A comparison that only some have been through would favour the rest.
        for record, comparison in [] if Supervision.cancelled else rivals.compare(list(candidates.values())):
            record.comparison.write(comparison)
            review_run.review(record, Ruling())
    return [standing_of(record) for record in candidates.values()]


def _explanation(order: Sequence[Standing]) -> str:
    heading = f"best of {len(order)}, by {order[0].provider}"
    if len(order) == 1:
        return heading
    return f"{heading}: {why_it_won(order[0], order[1])}. The next is {order[1].run}"


def _tell_story(winner: Record) -> None:
    """Does for the winner what a single run does for its story as it goes, and puts the reason in its report."""
    run, job = winner.stored(), winner.job.read()
    reserve_run.open_gate(run, job)
    if not winner.review.exists():
        return
    result = review_run.review(winner, Ruling()).review
    if run.status == "blocked" and result.story_is_intact:
        reserve_run.tell_story(run, job, after_attempt.blocked_news(winner, run, result, files.moment()))
