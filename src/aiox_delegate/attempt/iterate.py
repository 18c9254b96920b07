"""A further attempt on top of a run's work, judged against the first attempt's baseline."""

from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.attempt import after_attempt, next_attempt, plan_job, refuse_work, start_run, work_site
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.attempt.work_site import Site
from aiox_delegate.changes import tree_lock
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Retry
from aiox_delegate.store.records import Record
from aiox_delegate.stories import find_story
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.items import story_state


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
    record = _past_false_starts(record)
    with tree_lock.exclusively(record) as run:
        if run.kind == "batch" or run.batch:
            raise InputError(f"{run.name} is, or is part of, a batch", "run the same `batch` command again to go on")
        tree_lock.require_undecided(record, run, "superseded")
        job = _knowing(provider, run, record.read("job", Job))
        start_run.require_ready(job, provider or run.provider, run.checkout)
        evidence, reviewed = review_run.review_now(record, run, Ruling())
        result = reviewed.review
        if not record.has("attempt"):
            after_attempt.log_attempt(record, run, result, result.failures, evidence.seen)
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
        wishes = next_attempt.Wishes(guidance=guidance, provider=provider, model=model, from_attempt=from_attempt)
        new, lock, launched = next_attempt.prepare(record, run, job, turn, wishes)
    return start_run.hand_over(new, lock, launched)


def _past_false_starts(record: Record) -> Record:
    """An `iterate` that was killed may have saved its attempt and never started it."""
    while (name := record.stored().next) and (following := record.store.record(name).load()).pid is None:
        if following.status != "lost":
            break
        record = record.store.record(name)
    return record


def _site(run: Run) -> Site:
    return work_site.find_site(run.checkout / run.workdir.relative_to(run.root), git_required=False)


def _knowing(provider: str | None, run: Run, job: Job) -> Job:
    """The configuration stays frozen, but for a provider that the caller names and has declared since."""
    if provider is None or provider in (*providers.BUILT_IN, *job.config.providers):
        return job
    declared = {name: each for name, each in _site(run).project.config.providers.items() if name == provider}
    return replace(job, config=replace(job.config, providers=job.config.providers | declared))


def _with_current_story(run: Run, job: Job) -> Job:
    """The user may have answered a question, or changed a criterion, in the story itself."""
    assert run.story
    site = _site(run)
    site = replace(site, project=replace(site.project, config=job.config))
    fresh = plan_job.plan_task(
        replace(job.options, slug=run.slug), site, run.story, find_story.pick(run.story, job.task.id), job.prompt
    )
    if fresh.job.task == replace(job.task, status=fresh.job.task.status, state=fresh.job.task.state):
        return job
    refuse_work.require_delegable(replace(fresh, job=replace(fresh.job, options=replace(job.options, force=True))))
    return replace(fresh.job, model=job.model, mode=job.mode, templates=job.templates)
