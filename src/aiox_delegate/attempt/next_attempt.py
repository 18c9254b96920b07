"""Saving the attempt that follows a run: who makes it, and what they are told."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.attempt import carry_work, reserve_run, story_news
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.changes import observe
from aiox_delegate.model import transitions
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.review import Finding, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Resumed
from aiox_delegate.process import atomic_files
from aiox_delegate.reports import prompts
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.items import story_state

_INHERITED = "name slug created_ns run_dir checkout root workdir story task_id batch".split()


class Wishes(Struct, frozen=True, kw_only=True):
    guidance: str = ""
    provider: str | None = None
    model: str | None = None
    from_attempt: int | None = None


def prepare(record: Record, run: Run, job: Job, turn: Turn, wishes: Wishes) -> tuple[Record, int, Launched]:
    """Gives the attempt, ready for a supervisor, with the lock that shows it to be alive."""
    result, previous_job = record.read("review", Review), record.read("job", Job)
    provider = wishes.provider or run.provider
    if provider != run.provider:
        job = replace(job, model=None, options=replace(job.options, model=None, effort=None, profile=None))
    job = replace(job, model=wishes.model or job.model)
    checkpoint = None if wishes.from_attempt is None else carry_work.checkpoint(record, run, wishes.from_attempt)
    obstacles = record.get("integration", list[Finding]) or []
    notes = list(_notes(record, run, wishes))

    # Work that never reached the worktree is still to be carried there, whatever the worktree holds.
    carry = record.read("turn", Turn).carry
    seen = None if carry else observe.observe(record, run, previous_job)
    turn = replace(turn, carry=carry, started_from=turn.started_from if carry else None)
    moves = run.in_worktree and bool(obstacles or not (run.root / ".git").exists())
    if seen:
        carry_work.keep_safe(run, seen)
    if seen and moves:
        turn, note = carry_work.onto_new_base(record, run, turn, seen, checkpoint)
        notes.append(note)

    same_talk = provider == run.provider and checkpoint is None and job.brief == previous_job.brief
    same_talk = same_talk and run.failure != "context"  # A full context window has no room for the feedback.
    turn = replace(
        turn,
        feedback=prompts.feedback(job.templates, run.attempt + 1, [*obstacles, *_to_mend(result)], notes),
        resume=run.session if same_talk and providers.find(provider, job.config.providers).resumes else None,
        earlier_usage=run.session_usage,
    )
    inherited = {name: getattr(run, name) for name in _INHERITED}
    prototype = Run(**inherited, provider=provider, attempt=run.attempt + 1, previous=run.name)
    with reserve_run.reserved(record.store, prototype) as (new, new_run, lock):
        launched = reserve_run.vet(record.store, new_run, job, turn)
        if run.batch is None and result.status_of(story_state.ID) != "fail":
            if run.status == "blocked":
                story_news.announce(run, job, Resumed(at=atomic_files.moment()))
            story_news.open_gate(new_run, job)
        if seen and not moves:
            started_from = carry_work.in_same_tree(record, new, run, previous_job, seen, checkpoint)
            launched = replace(launched, turn=replace(launched.turn, started_from=started_from))
        record.apply(transitions.superseded, new.name)
        reserve_run.save(new, launched)
    review_run.publish(record, record.stored(), result)
    return new, lock, launched


def _to_mend(result: Review) -> list[Finding]:
    """Of what is open, only tests and checks are the executor's to settle."""
    own = ("tests", "checks")
    return [each for each in result.findings if each.status == "fail" or (each.status == "open" and each.item in own)]


def _notes(record: Record, run: Run, wishes: Wishes) -> Iterator[str]:
    if run.status == "blocked":
        yield f"The last attempt was blocked: {run.reason}"
    yield wishes.guidance
    if wishes.from_attempt is not None:
        yield f"The tree is rolled back to how attempt {wishes.from_attempt} left it."
    if wishes.from_attempt is not None or wishes.provider not in (None, run.provider):
        approaches = prompts.bullets(_failed_approaches(record, wishes.from_attempt), "None.")
        yield f"These approaches failed, so take another:\n\n{approaches}"


def _failed_approaches(record: Record, from_attempt: int | None) -> Iterator[str]:
    for each in record.attempts():
        run, result = each.stored(), each.get("review", Review)
        if result and (result.failures or (from_attempt is not None and run.attempt > from_attempt)):
            failures = "; ".join(f"{found.path or found.item}: {found.message}" for found in result.failures[:5])
            said = " ".join(Redactor.of(each).text(each.get("message", str) or "").split())[:400]
            changed = some(change.path for change in result.changes) or "nothing"
            yield f"Attempt {run.attempt} changed {changed}. It said: {said} It failed: {failures or 'set aside'}"
