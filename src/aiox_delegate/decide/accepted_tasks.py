"""What an accept writes into stories and task records."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from aiox_delegate.attempt import after_attempt
from aiox_delegate.decide.story_evidence import as_ruled_in_batch, evidence_of
from aiox_delegate.merging import batch_branch
from aiox_delegate.merging.batch_branch import Batch, Merged
from aiox_delegate.model import steps
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Accepted, News, TouchedFile
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.store.records import Record, Store
from aiox_delegate.stories import find_story, house_style, update_story
from aiox_delegate.tasks.write_back.by_format import write_back


class Member(Struct, frozen=True, kw_only=True):
    """One task of the run or the batch that is being accepted."""

    record: Record
    run: Run
    job: Job
    review: Review | None
    landed: bool  # If not, it is blocked.
    merged: Merged | None = None  # In a batch: the commit that holds its work.

    @property
    def gate(self) -> Path | None:
        return update_story.gated(self.run, self.job.task)

    @property
    def has_news(self) -> bool:
        """A prompt or a reusable task definition has no state to update, and few formats can say "blocked"."""
        if self.landed:
            return self.job.task.format not in ("prompt", "aiox-task")
        return self.job.task.format in ("aidf-task", "foundry", "pipeline-task", "task-master")

    @property
    def passing_checks(self) -> list[Check]:
        """A check whose failure was waived cannot be asked to pass after a merge."""
        results = self.review.checks if self.review else ()
        failed = {result.command for result in results if result.exit_code and not result.is_excused}
        return [check for check in self.job.checks if check.command not in failed]

    @property
    def waived_validation(self) -> str | None:
        if self.review is None or update_story.is_validated(self.review):
            return None
        return next(iter(self.review.rulings.waived.values()), "attested by the caller, with no passing check")

    def news(self, at: str) -> News:
        if not (self.landed and self.review):
            return after_attempt.blocked_news(self.record, self.run, self.review, at)
        review, job = self.review, self.job
        style = house_style.house_style(self.run.story, job.task, job.config.dev)
        unmet = [each.id for each in review.criteria if each.status != "pass"] + review.ids("waived")
        return Accepted(
            at=at,
            run=self.run.name,
            provider=self.run.provider,
            attempts=self.run.attempt,
            files=tuple(TouchedFile(change.path, change.status) for change in review.changes),
            evidence=tuple(evidence_of(review)),
            story_status=style.accepted_status,
            steps=steps.done_of(job.task.steps, review.steps),
            unmet=tuple(unmet),
            adds_records=style.adds_records,
        )

    @property
    def sprint_file(self) -> Path | None:
        return house_style.sprint_file(self.run.story, self.job.task) if self.run.story and self.landed else None


Members = Sequence[Member]


def members(record: Record, run: Run, result: Review) -> list[Member]:
    if run.kind == "batch":
        return batch_members(record, result)
    return [Member(record=record, run=run, job=record.read("job", Job), review=result, landed=True)]


def require_possible(tasks: Members, at: str) -> None:
    """Each story still asks for what was reviewed, and can take the news."""
    for story, own in _by_story(tasks).items():
        current = {task.id: task for task in find_story.read(story)} if story.exists() else {}
        for member in (member for member in own if member.landed):
            run, job = member.run, member.job
            if job.task.id not in current or current[job.task.id].criteria != job.story_criteria:
                hint = f"put them back, or have the work redone: aiox-delegate iterate {run.name}"
                raise RepositoryError(f"the criteria in {story} changed since the launch, or it is gone", hint)
            if member.gate:
                from aiox_delegate.stories.staged import pipeline

                pipeline.check_complete(member.gate, waived_validation=member.waived_validation, run=run.name)
            elif len(current) == 1:
                update_story.updated(run, job.task, member.news(at))


def _by_story(tasks: Members) -> dict[Path, list[Member]]:
    groups: dict[Path, list[Member]] = {}
    for member in tasks:
        if member.run.story:
            groups.setdefault(member.run.story, []).append(member)
    return groups


def write(store: Store, tasks: Members, at: str) -> list[Path]:
    """Gives the files that hold the news. Safe to repeat with the same `at`."""
    with store.lock("stories"):
        for story, own in _by_story(tasks).items():
            if own[0].has_news and story.exists():
                _write_one(story, own, at)
    return _files(tasks)


def _write_one(story: Path, own: Members, at: str) -> None:
    first = own[0]
    if first.job.task.format == "foundry" or first.job.task.is_in_plan:
        news = {member.job.task.id: member.news(at) for member in own}
        write_own(story, write_back(story.read_bytes(), str(story), news, story.parent))
    elif first.gate and first.landed and first.review:
        _complete_gates(first, first.gate, first.review)
    else:
        told = first.news(at)
        update_story.announce(first.run, first.job.task, told)
        sprint = first.sprint_file
        if sprint and isinstance(told, Accepted):
            updated = house_style.with_sprint_status(sprint.read_bytes(), story, first.job.task, told.story_status)
            write_own(sprint, updated)


def _files(tasks: Members) -> list[Path]:
    found: list[Path] = []
    for story, (first, *_) in _by_story(tasks).items():
        if first.gate and story.exists():
            from aiox_delegate.stories.staged.task_files import TaskFiles

            found += TaskFiles(story).paths()
        elif first.has_news and story.exists():
            found += filter(None, (story, first.sprint_file))
    return list(dict.fromkeys(found))


def contents(tasks: Members) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in _files(tasks)}


def put_back(tasks: Members, before: dict[Path, bytes]) -> None:
    """Undoes `write`, given the `contents` from before it."""
    added = set(_files(tasks)).difference(before)
    for path, content in before.items():
        write_own(path, content)
    for path in added:
        path.unlink()


def _complete_gates(member: Member, gate: Path, result: Review) -> None:
    from aiox_delegate.stories.staged import pipeline

    run, job, rulings = member.run, member.job, result.rulings
    if run.batch:
        pipeline.start(gate, run=run.name, allowed=job.task.allowed, checks=[check.command for check in job.checks])
    update_story.record_evidence(run, job.task, result)
    pipeline.complete(
        gate,
        run=run.name,
        summary="; ".join(evidence_of(result)),
        attested=rulings.attested,
        waived=list(rulings.waived),
        reason=next(iter(rulings.waived.values()), None),
        waived_validation=member.waived_validation,
    )


def batch_members(record: Record, result: Review) -> list[Member]:
    """Merged tasks in the order of their merging, which puts dependencies first; then the blocked."""

    def member(name: str, merged: Merged | None) -> Member:
        task = record.store.record(name)
        own = task.get("review", Review)
        run = task.load()
        own = own and as_ruled_in_batch(own, result, run.task_id or "")
        job = task.read("job", Job)
        return Member(record=task, run=run, job=job, review=own, landed=merged is not None, merged=merged)

    merges = batch_branch.merges(record, record.read("batch", Batch).base, result.last_merge)
    found = [member(merged.run, merged) for merged in merges]
    for state in batch_branch.states(record):
        if state.run and state.status == "blocked" and state.id not in result.left_out:
            found.append(member(state.run.name, None))
    return found
