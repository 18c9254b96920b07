"""A further attempt on top of a run's work, judged against the first attempt's baseline."""

import tempfile
from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.checklist import leaks, story_state
from aiox_delegate.checklist.evidence import Observation
from aiox_delegate.formats import prompts
from aiox_delegate.model.change import Baseline, Delta, Trees
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.review import Finding, Review, Trials
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Resumed, Retry
from aiox_delegate.system import baseline, files, patch, undo
from aiox_delegate.system.git import Git
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import (
    deciding,
    executor,
    landing,
    launch,
    observe,
    planning,
    provision,
    recovery,
    review,
    stories,
)
from aiox_delegate.workflows.assessment import Assessment
from aiox_delegate.workflows.launch import Launched

_MOST_QUOTED_BYTES = 30_000


def iterate(
    record: Record,
    guidance: str = "",
    *,
    provider: str | None = None,
    model: str | None = None,
    attempts: int | None = None,
    from_attempt: int | None = None,
    foreground: bool = False,
) -> Launched:
    """Starts the attempt in the background and returns at once."""
    with deciding.exclusively(record) as run:
        if run.kind == "batch" or run.batch:
            raise InputError(f"{run.name} is, or is part of, a batch", "run the same `batch` command again to go on")
        deciding.require_undecided(record, run, "superseded")
        job = record.read("job", Job)
        launch.require_ready(job, provider or run.provider, run.checkout)
        with Assessment(record, run) as assessment:
            result = review.conclude(assessment, review.assess(assessment, review.Ruling())).review
        if not record.has("attempt"):
            recovery.log_attempt(record, run, result, result.failures, assessment.seen)
        if run.story and result.status_of(story_state.ID) != "fail":
            job = _with_current_story(run, job)
        job = replace(
            job,
            options=replace(job.options, foreground=foreground),
            retry=replace(job.retry or Retry(1), attempts=attempts) if attempts else job.retry,
        )
        turn = replace(
            record.read("turn", Turn),
            last_attempt=run.attempt + attempts if attempts else None,
            streak_from=run.attempt + 1,
            providers_tried=(),
            pause=0.0,
        )
        new, lock, launched = prepare(
            record, run, job, turn, guidance, provider=provider, model=model, from_attempt=from_attempt
        )
    return launch.hand_over(new, lock, launched)


def _with_current_story(run: Run, job: Job) -> Job:
    """The user may have answered a question, or changed a criterion, in the story itself."""
    assert run.story
    site = planning.find_site(run.checkout / run.workdir.relative_to(run.root), git_required=False)
    site = replace(site, project=replace(site.project, config=job.config))
    fresh = planning.plan_task(
        replace(job.options, slug=run.slug), site, run.story, stories.pick(run.story, job.task.id), job.prompt
    )
    if fresh.job.task == replace(job.task, status=fresh.job.task.status, state=fresh.job.task.state):
        return job
    planning.require_delegable(replace(fresh, job=replace(fresh.job, options=replace(job.options, force=True))))
    return replace(fresh.job, model=job.model, mode=job.mode, templates=job.templates)


def prepare(
    record: Record,
    run: Run,
    job: Job,
    turn: Turn,
    guidance: str = "",
    *,
    provider: str | None = None,
    model: str | None = None,
    from_attempt: int | None = None,
) -> tuple[Record, int, Launched]:
    """Saves the next attempt, ready for a supervisor."""
    result, previous_job = record.read("review", Review), record.read("job", Job)
    provider = provider or run.provider
    if provider != run.provider:
        job = replace(job, model=None, options=replace(job.options, model=None, profile=None))
    job = replace(job, model=model or job.model)
    chosen = providers.find(provider, job.config.providers)
    executor.executable(chosen, run.checkout / job.project)
    checkpoint = None if from_attempt is None else _checkpoint(record, run, from_attempt)
    seen = observe.observe(record, run, previous_job, record.get("trials", Trials) or Trials())
    obstacles = record.get("integration", list[Finding]) or []
    notes = [guidance]
    if run.status == "blocked":
        notes.insert(0, f"The last attempt was blocked: {run.reason}")
    if checkpoint or provider != run.provider:
        notes.append(_failed_approaches(record, from_attempt))
    findings = [
        *obstacles,
        *(
            each
            for each in result.findings
            if each.status == "fail" or (each.status == "open" and each.item in ("tests", "checks"))
        ),
    ]
    turn = replace(turn, carry=None if seen else turn.carry, started_from=seen and seen.trees)
    if seen:
        seen.checkout.pin(run.ref("checked"), seen.now.trees)
    rebased = seen is not None and run.in_worktree and bool(obstacles or not (run.root / ".git").exists())
    if seen and rebased:
        turn, note = _on_new_base(record, run, job, turn, seen, checkpoint)
        notes.append(note)
    same_talk = provider == run.provider and chosen.resumes and checkpoint is None and job.brief == previous_job.brief
    turn = replace(
        turn,
        feedback=prompts.feedback(job.templates, run.attempt + 1, findings, notes),
        resume=run.session if same_talk else None,
        earlier_usage=run.session_usage,
    )
    prototype = Run(
        **{
            name: getattr(run, name)
            for name in "name slug created_ns run_dir checkout root workdir story task_id batch".split()
        },
        provider=provider,
        attempt=run.attempt + 1,
        previous=run.name,
    )
    with launch.reserved(record.store, prototype) as (new, new_run, lock):
        launched = launch.vet(record.store, new_run, job, turn)
        if run.batch is None and result.status_of(story_state.ID) != "fail":
            if run.status == "blocked":
                stories.announce(run, job.task, Resumed(at=files.now()))
            launch.open_gate(new_run, job)
        if seen and not rebased:
            started_from = _continue_in_place(record, new, run, previous_job, seen, checkpoint)
            launched = replace(launched, turn=replace(launched.turn, started_from=started_from))
        launch.save(new, launched)
        record.update(decision="superseded", next=new.name)
    baseline.forget(record)
    review.publish(record, record.stored(), result)
    return new, lock, launched


def _checkpoint(record: Record, run: Run, number: int) -> tuple[Trees, Trees]:
    """The baseline and the reviewed trees of that attempt. Attempt 0 is the baseline itself."""
    for each in record.attempts():
        start, result = each.get("baseline", Baseline), each.get("review", Review)
        if start and result and number in (0, each.stored().attempt):
            return start.trees, result.trees if number else start.trees
    raise InputError(f"--from {number}: no such checkpoint", f"give an attempt from 1 to {run.attempt}, or 0 for none")


def _failed_approaches(record: Record, from_attempt: int | None) -> str:
    lines = []
    for each in record.attempts():
        run, result = each.stored(), each.get("review", Review)
        if result and (result.failures or (from_attempt is not None and run.attempt > from_attempt)):
            failures = "; ".join(
                f"{finding.path or finding.item}: {finding.message}" for finding in result.failures[:5]
            )
            said = " ".join(leaks.redact(each.get("message", str) or "", ()).split())[:400]
            files_changed = some(change.path for change in result.changes) or "nothing"
            lines.append(
                f"Attempt {run.attempt} changed {files_changed}. It said: {said} It failed: {failures or 'set aside'}"
            )
    rolled = "" if from_attempt is None else f"The tree is rolled back to how attempt {from_attempt} left it. "
    return f"{rolled}These approaches failed, so take another:\n\n{prompts.bullets(lines, 'None.')}"


def _continue_in_place(
    record: Record, new: Record, run: Run, job: Job, seen: Observation, checkpoint: tuple[Trees, Trees] | None
) -> Trees:
    checkout = seen.checkout
    staged = checkout.by_repository({path: None for path in seen.end.staged if path in seen.now.staged})
    for prefix in checkout.gits.keys() & seen.end.states.keys():
        git, states = (
            checkout.gits[prefix],
            (seen.baseline.layers[prefix].state, seen.end.states[prefix], seen.now.states[prefix]),
        )
        if undo.head_is_executors(*states):
            git.set_refs({run.ref("commits"): states[1].head})
            undo.rewind_head(git, *states[:2])
        if undo.head_is_executors(*states) or states[2].head == states[0].head:
            undo.restore_index(git, record, prefix, staged[prefix])
    entries = {delta.path: delta.old for delta in seen.attribution.byproducts}
    if checkpoint:
        entries |= {delta.path: delta.old for delta in seen.attribution.reviewed}
        entries |= {delta.path: delta.new for delta in checkout.diff(*checkpoint)}
    checkout.write_out(entries, checkout.overlay(seen.now.trees, entries))
    current = observe.observe(record, run, job, Trials()) or seen
    # What a checkpoint brings back is the executor's work, although this attempt did not leave it so.
    theirs = tuple(delta for delta in current.attribution.users if delta.path not in entries)
    work = {*entries, *(delta.path for delta in current.attribution.reviewed)}
    baseline.carry_over(checkout, record, new, seen.baseline, seen.end, work, (*theirs, *current.attribution.own))
    return current.now.trees


def _on_new_base(
    record: Record, run: Run, job: Job, turn: Turn, seen: Observation, checkpoint: tuple[Trees, Trees] | None
) -> tuple[Turn, str]:
    """The worktree will start again from where its target now stands, with the work that still fits laid on top."""
    checkout, git = seen.checkout, Git.discover(run.checkout)
    if run.batch:
        from aiox_delegate.workflows.batch_state import branch_head

        base = branch_head(git, run.batch)
    else:
        base = provision.starting_commit(record.store, run, git, uncommitted=True)
    work: Sequence[Delta] = checkout.diff(*checkpoint) if checkpoint else seen.attribution.reviewed
    planned = landing.plan(checkout, turn.base or base, work, {"": git.text("rev-parse", f"{base}^{{tree}}")})
    git.set_refs({run.ref("new-base"): base, run.ref("carried"): planned.trees[""]})
    note = "The tree has moved to a newer base, which holds other people's changes. Keep those."
    if conflicts := {finding.path for finding in planned.conflicts}:
        with tempfile.TemporaryFile() as file:
            dropped = checkout.overlay(
                seen.baseline.trees, {each.path: each.new for each in work if each.path in conflicts}
            )
            patch.write(checkout, seen.baseline.trees, dropped, file)
            file.seek(0)
            quoted = leaks.redact(file.read(_MOST_QUOTED_BYTES).decode(errors="replace"), ())
        note += f" Your change to the conflicting files was taken out. Make it again on the new base:\n\n{prompts.fenced(quoted)}"
    stamp = turn.checkout_stamp and provision.checkout_stamp(record.store, git)
    return replace(
        turn, base=base, carry=planned.trees[""], started_from={"": planned.trees[""]}, checkout_stamp=stamp
    ), note
