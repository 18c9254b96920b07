"""A further attempt on top of a run's work, judged against the first attempt's baseline."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import caps
from aiox_delegate.model.config import Config
from aiox_delegate.model.errors import PolicyError
from aiox_delegate.model.job import Job, Launched, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Retry
from aiox_delegate.providers.spending import Account
from aiox_delegate.run import (
    after_attempt,
    amend_contract,
    carry_work,
    follow_run,
    next_attempt,
    plan_job,
    planning_pass,
    preconditions,
    reserve_run,
    start_run,
    work_site,
)
from aiox_delegate.run.amend_contract import Amendment
from aiox_delegate.run.work_site import Site
from aiox_delegate.store.records import Record
from aiox_delegate.system import files
from aiox_delegate.tasks import find_story, formats
from aiox_delegate.tree import observe
from aiox_delegate.verdict import assess, review_run
from aiox_delegate.verdict.assess import Ruling

_PATIENCE_SECONDS = 60


class Correction(Struct, frozen=True, kw_only=True):
    """What a caller wants of the next attempt."""

    guidance: str = ""
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    attempts: int | None = None
    from_attempt: int | None = None
    foreground: bool = False
    amend: Amendment = Amendment()

    @property
    def leaves_the_work(self) -> bool:
        """Whether it asks nothing new of the executor. It may change the checks, the caps and the attempts."""
        amend = self.amend
        if amend.allow or amend.forbid or amend.criteria:
            return False
        return self == Correction(attempts=self.attempts, foreground=self.foreground, amend=amend)


def iterate(record: Record, correction: Correction, *, now: bool = False) -> Launched:
    """Starts the attempt in the background and returns at once. With `now`, a running attempt is interrupted first."""
    interrupts = now and record.latest().is_live()
    with _interrupted(record, correction) if interrupts else nullcontext():
        record = record.latest() if interrupts else _past_false_starts(record)
        if interrupts and correction.attempts is None:
            correction = replace(correction, attempts=_attempts_left(record))
        with observe.exclusively(record) as run:
            new, lock, launched = save_next_attempt(record, run, correction)
        return start_run.hand_over(new, lock, launched)


def save_next_attempt(record: Record, run: Run, correction: Correction) -> tuple[Record, int, Launched]:
    """For a caller that holds the run's tree. Gives the attempt, ready for a supervisor, with its life lock."""
    observe.require_undecided(record, run, "superseded")
    job = record.job.read()
    site = current_site(record, run, job)
    corrected_job(record, run, job, site, correction)
    evidence, reviewed = review_run.review_now(record, run, Ruling())
    result = reviewed.review
    if not record.summary.exists():
        after_attempt.log_attempt(record, run, result, result.failures, evidence.seen)
    after_attempt.revise_attempt(record, result)
    story_job = _with_current_story(run, job, site) if result.story_is_intact else None
    job = story_job or job
    trusts_settings = evidence.seen is not None and not assess.executor_touched(run, job, result)
    new_job = _corrected(record, run, job, site, correction, trusts_settings=trusts_settings)
    _require_room(record, new_job)
    turn = replace(
        record.turn.read(),
        last_attempt=run.attempt + correction.attempts if correction.attempts else None,
        streak_from=run.attempt + 1,
        purpose="work",
        providers_tried=(),
        pause=0.0,
    )
    is_local = not job.options.temporal  # A worker's checks go by its own settings, so only it can repeat them.
    if is_local and story_job is None and _only_needs_checking(run, correction):
        last_attempt = (turn.last_attempt or run.attempt + 1) + 1  # The executor still gets all of its attempts.
        turn = replace(turn, purpose="recheck", last_attempt=last_attempt)
    wanted = next_attempt.NextAttempt(
        guidance=correction.guidance,
        provider=correction.provider,
        model=correction.model,
        effort=correction.effort,
        from_attempt=correction.from_attempt,
        amendments=new_job.amendments[len(job.amendments) :],
        new_conversation=story_job is not None,
    )
    return next_attempt.prepare(record, run, new_job, turn, wanted)


def _only_needs_checking(run: Run, correction: Correction) -> bool:
    """Whether the work is finished, and only its checks, or what they lacked, have changed."""
    lacked_something = run.status == "blocked" and run.lacks_setup
    has_new_checks = run.batch and run.executor_done and (correction.amend.checks or correction.amend.drop_checks)
    is_held_to_less = run.executor_done and correction.amend.no_worse
    return bool(lacked_something or has_new_checks or is_held_to_less) and correction.leaves_the_work


def require_acceptable(record: Record, correction: Correction) -> None:
    """For a caller that has something to do before `save_next_attempt`, which must not be done in vain."""
    run = record.stored()
    observe.require_undecided(record, run, "superseded")
    job = record.job.read()
    site = current_site(record, run, job)
    if run.in_worktree:  # In the user's tree, an edit of the story may be the executor's, and is then not read.
        job = _with_current_story(run, job, site) or job
    _require_room(record, corrected_job(record, run, job, site, correction))


def with_current_settings(job: Job, site: Site, amend: Amendment) -> Job:
    """For a task of a batch that has yet to start. Of the amendment, only the caps count."""
    config = _with_mended_settings(job.config, site.project.config)
    return amend_contract.amended(job, Amendment(**caps.given(amend)), site, config, attempt=1)


@contextmanager
def _interrupted(record: Record, correction: Correction) -> Iterator[None]:
    """Stops the running attempt. Until the next has started, waiters keep waiting and `on_done` stays silent."""
    require_acceptable(record.latest(), correction)
    with files.locked(follow_run.redirection_lock(record), seconds=1):
        follow_run.interrupt(record)
        files.until(lambda: not record.latest().is_live(), _PATIENCE_SECONDS)
        yield


def _attempts_left(record: Record) -> int | None:
    """An attempt that was interrupted is not counted."""
    last_attempt = record.turn.read().last_attempt
    return last_attempt and last_attempt - record.stored().attempt + 1


def _past_false_starts(record: Record) -> Record:
    """An `iterate` that was killed may have saved its attempt and never started it."""
    while name := record.stored().next:
        following = record.store.record(name).load()
        if following.pid is not None or following.status != "lost":
            break
        record = record.store.record(name)
    return record


def current_site(record: Record, run: Run, job: Job) -> Site:
    """The project as it is now, but with the frozen settings if an executor may have written the file."""
    workdir = run.checkout / run.workdir.relative_to(run.root)
    is_users_own = assess.is_users_own(record, run, job)
    return work_site.find_site(workdir, git_required=False, frozen=None if is_users_own else job.config)


def corrected_job(record: Record, run: Run, job: Job, site: Site, correction: Correction) -> Job:
    """Refuses a mistaken correction before anything is stopped, checked or spent."""
    if correction.from_attempt not in (None, 0, run.attempt):
        carry_work.find_checkpoint(record, run, correction.from_attempt or 0)
    job = _corrected(record, run, job, site, correction, trusts_settings=True)
    provider = correction.provider or run.provider
    start_run.require_ready(job, provider, run.checkout)
    job = next_attempt.for_provider(job, run, provider, correction.model, correction.effort)
    reserve_run.vet(record.store, replace(run, provider=provider), job, Turn(feedback=correction.guidance))
    return job


def _require_room(record: Record, job: Job) -> None:
    if reached := Account(record).used_up(job.caps):
        raise PolicyError(reached, "give iterate a higher cap; what the run has spent so far counts towards it")


def _corrected(record: Record, run: Run, job: Job, site: Site, correction: Correction, *, trusts_settings: bool) -> Job:
    config = _with_mended_settings(job.config, site.project.config) if trusts_settings else job.config
    declared = site.project.config.providers.get(correction.provider or "")
    if declared and correction.provider and correction.provider not in config.providers:
        config = replace(config, providers=config.providers | {correction.provider: declared})
    if judge := assess.chosen_judge(record) or job.options.judge:
        config = replace(config, review=replace(config.review, judge=judge))
    job = amend_contract.amended(job, correction.amend, site, config, run.attempt + 1)
    retry = replace(job.retry or Retry(1), attempts=correction.attempts) if correction.attempts else job.retry
    return replace(job, options=replace(job.options, foreground=correction.foreground), retry=retry)


def _with_mended_settings(frozen: Config, current: Config) -> Config:
    """What says how work is checked and paid for follows the file. The rest stays as it was at launch."""
    now = current.external_executors
    executors = replace(
        frozen.external_executors,
        fallback=now.fallback,
        max_cost=now.max_cost,
        max_tokens=now.max_tokens,
        deadline=now.deadline,
        max_wait=now.max_wait,
    )
    providers = current.providers | frozen.providers
    return replace(
        frozen, review=current.review, worktree=current.worktree, external_executors=executors, providers=providers
    )


def _with_current_story(run: Run, job: Job, site: Site) -> Job | None:
    """The job as the story now has it, if the user has answered a question or changed a criterion there."""
    if run.story is None:
        return None
    site = replace(site, project=replace(site.project, config=job.config))
    written = find_story.pick(run.story, job.task.id, any_text=formats.of(job.task) is formats.PROMPT)
    if run.batch and written.retry is None:  # The batch gave the task its attempts, and that is no edit of the story.
        written = replace(written, retry=job.task.retry)
    fresh = plan_job.plan_task(replace(job.options, slug=run.slug), site, run.story, written, job.prompt)
    if fresh.job.task == replace(job.task, status=fresh.job.task.status, state=fresh.job.task.state):
        return None
    preconditions.require_delegable(replace(fresh, job=replace(fresh.job, options=replace(job.options, force=True))))
    current = planning_pass.carried_over(job, fresh.job, run)
    return replace(current, model=job.model, mode=job.mode, templates=job.templates, amendments=job.amendments)
