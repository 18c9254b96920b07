"""Saving the attempt that follows a run: who makes it, and what they are told."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.model import transitions
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Job, Launched, Turn
from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Resumed
from aiox_delegate.model.text import shorten
from aiox_delegate.providers import prompts
from aiox_delegate.run import amend_contract, carry_work, reserve_run
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import files
from aiox_delegate.tree import observe, safekeeping
from aiox_delegate.verdict import review_run


class NextAttempt(Struct, frozen=True, kw_only=True):
    guidance: str = ""
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    from_attempt: int | None = None
    amendments: tuple[str, ...] = ()  # Those that are new to the executor.
    new_conversation: bool = False


def for_provider(job: Job, run: Run, provider: str, model: str | None, effort: str | None) -> Job:
    """A model, an effort and a profile mean nothing to another provider."""
    if provider != run.provider:
        job = replace(job, model=None, options=replace(job.options, model=None, effort=None, profile=None))
    return replace(job, model=model or job.model, options=replace(job.options, effort=effort or job.options.effort))


def prepare(record: Record, run: Run, job: Job, turn: Turn, wanted: NextAttempt) -> tuple[Record, int, Launched]:
    """Gives the attempt, ready for a supervisor, with the lock that shows it to be alive."""
    result, previous_job = record.review.read(), record.job.read()
    provider = wanted.provider or run.provider
    job = for_provider(job, run, provider, wanted.model, wanted.effort)
    checkpoint = None if wanted.from_attempt is None else carry_work.find_checkpoint(record, run, wanted.from_attempt)
    obstacles = record.merge_failures.get() or ()
    notes = list(_notes(record, run, wanted))

    # Work that never reached the worktree is still to be carried there, whatever the worktree holds.
    carry = record.turn.read().carry
    seen = None if carry else observe.observe(record, run, previous_job)
    turn = replace(turn, carry=carry, started_from=turn.started_from if carry else None)
    moves = run.in_worktree and bool(obstacles or not (run.root / ".git").exists())
    if seen:
        carry_work.keep_safe(run, seen)
    if seen and moves:
        turn, note = carry_work.onto_new_base(record, run, turn, seen, checkpoint)
        notes.append(note)

    findings = [*obstacles, *_to_mend(result, job, previous_job)]
    turn = replace(
        turn,
        feedback=prompts.feedback(job.templates, run.attempt + 1, findings, notes),
        resume=run.session if _keeps_conversation(run, job, wanted) else None,
        earlier_usage=run.session_usage,
    )
    with reserve_run.reserved(record.store, _successor(run, provider)) as (new, new_run, lock):
        launched = reserve_run.vet(record.store, new_run, job, turn)
        if run.batch is None and result.story_is_intact:
            is_callers_wish = turn.streak_from > run.attempt
            was_blocked = run.status == "blocked" or (is_callers_wish and reserve_run.crash_blocks_task(run, job))
            if was_blocked and turn.purpose != "roll-back":
                reserve_run.tell_story(run, job, Resumed(at=files.moment()))
            reserve_run.open_gate(new_run, job)
        if seen and not moves and wanted.from_attempt is not None:
            launched = replace(launched, notes=carry_work.roll_back_ignored(record, new, seen, wanted.from_attempt))
            seen = observe.observe(record, run, previous_job)  # A nested clone may have come back.
        if seen and not moves:
            started_from = carry_work.in_same_tree(record, new, run, previous_job, seen, checkpoint)
            launched = replace(launched, turn=replace(launched.turn, started_from=started_from))
        record.apply(transitions.superseded, new.name)
        reserve_run.save(new, launched)
    review_run.publish(record, record.stored(), result)
    return new, lock, replace(launched, kept=safekeeping.summary(record, "iterate", run.root))


def _successor(run: Run, provider: str) -> Run:
    return Run(
        name=run.name,
        slug=run.slug,
        created_ns=run.created_ns,
        provider=provider,
        run_dir=run.run_dir,
        checkout=run.checkout,
        root=run.root,
        workdir=run.workdir,
        story=run.story,
        task_id=run.task_id,
        batch=run.batch,
        attempt=run.attempt + 1,
        previous=run.name,
    )


def _keeps_conversation(run: Run, job: Job, wanted: NextAttempt) -> bool:
    starts_over = wanted.new_conversation or wanted.from_attempt is not None
    is_full = run.failure == "context"
    if starts_over or is_full or wanted.provider not in (None, run.provider):
        return False
    return providers.find(run.provider, job.config.providers).resumes


def _to_mend(result: Review, job: Job, previous_job: Job) -> Iterator[Finding]:
    """Of what is open, only tests, checks and doubts are the executor's to settle. An amendment may settle more."""
    dropped = {check.command for check in previous_job.checks} - {check.command for check in job.checks}
    for finding in result.findings:
        path = finding.path if finding.item == "scope" else None
        is_now_allowed = path and previous_job.scope.objection(path) and not job.scope.objection(path)
        is_dropped = finding.command in dropped
        is_open_to_it = finding.status == "open" and (finding.doubt or finding.item in ("tests", "checks"))
        if (finding.status == "fail" or is_open_to_it) and not (is_now_allowed or is_dropped):
            yield finding


def _notes(record: Record, run: Run, wanted: NextAttempt) -> Iterator[str]:
    if run.status == "blocked":
        yield f"The last attempt was blocked: {run.reason}"
    if wanted.amendments:
        yield amend_contract.in_words(wanted.amendments)
    yield wanted.guidance
    if wanted.from_attempt is not None:
        yield f"The tree is rolled back to how attempt {wanted.from_attempt} left it."
    if wanted.from_attempt is not None or wanted.provider not in (None, run.provider):
        approaches = prompts.bullets(_failed_approaches(record, wanted.from_attempt), "None.")
        yield f"These approaches failed, so take another:\n\n{approaches}"


def _failed_approaches(record: Record, from_attempt: int | None) -> Iterator[str]:
    for each in record.attempts():
        run, result = each.stored(), each.review.get()
        if result and (result.failures or (from_attempt is not None and run.attempt > from_attempt)):
            failures = "; ".join(f"{found.path or found.item}: {found.message}" for found in result.failures[:5])
            message = Redactor.of(each).text(each.message.get() or "")
            said = shorten(" ".join(message.split()), 400)
            changed = some(change.path for change in result.changes) or "nothing"
            yield f"Attempt {run.attempt} changed {changed}. It said: {said} It failed: {failures or 'set aside'}"
