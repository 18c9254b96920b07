"""What an accept writes into stories and task records."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Accepted, News, TouchedFile
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import recovery, stories


class Member(Struct, frozen=True, kw_only=True):
    """One task of the run or the batch that is being accepted."""

    record: Record
    run: Run
    job: Job
    review: Review | None
    landed: bool  # If not, it is blocked.

    @property
    def gate(self) -> Path | None:
        return stories.gated(self.run, self.job.task)

    @property
    def passing_checks(self) -> list[Check]:
        """A check whose failure was waived cannot be asked to pass after a merge."""
        failed = {result.command for result in self.review.checks if result.exit_code} if self.review else ()
        return [check for check in self.job.checks if check.command not in failed]

    @property
    def waived_validation(self) -> str | None:
        if self.review is None or stories.is_validated(self.review):
            return None
        return next(iter(self.review.rulings.waived.values()), "attested by the caller, with no passing check")

    def news(self, at: str) -> News:
        if not (self.landed and self.review):
            return recovery.blocked_news(self.record, self.run, self.review, at)
        return Accepted(
            at=at,
            run=self.run.name,
            provider=self.run.provider,
            attempts=self.run.attempt,
            files=tuple(TouchedFile(change.path, change.status) for change in self.review.changes),
            evidence=tuple(_evidence(self.review)),
            story_status=self.job.config.dev.accepted_status,
        )


def members(record: Record, run: Run, result: Review) -> list[Member]:
    if run.kind == "batch":
        from aiox_delegate.workflows import batch_review

        return batch_review.members(record, result)
    return [Member(record=record, run=run, job=record.read("job", Job), review=result, landed=True)]


def _evidence(result: Review) -> Iterator[str]:
    for check in result.checks:
        yield f"{check.command}: {'passed' if check.exit_code == 0 else f'exit {check.exit_code}'}"
    attested = [item.id for item in result.checklist if item.id in result.rulings.attested]
    if verified := [name for name in result.ids("pass") if name not in attested]:
        yield f"Verified by the review: {', '.join(verified)}"
    if result.rulings.attested:
        yield f"Attested by the caller: {', '.join(result.rulings.attested)}"
    yield from (f"Waived {target}: {reason}" for target, reason in result.rulings.waived.items())


def require_possible(tasks: Sequence[Member], at: str) -> None:
    """Each story still asks for what was reviewed, and can take the news."""
    current = {
        story: {task.id: task for task in stories.read(story)}
        for story in {each.run.story for each in tasks}
        if story and story.exists()
    }
    for member in tasks:
        run, job = member.run, member.job
        if run.story is None or not member.landed:
            continue
        task = current.get(run.story, {}).get(job.task.id)
        if task is None or task.criteria != job.story_criteria:
            hint = f"put them back, or have the work redone: aiox-delegate iterate {run.name}"
            raise RepositoryError(f"the criteria in {run.story} changed since the launch, or it is gone", hint)
        if len(current[run.story]) == 1:
            stories.updated(run, job.task, member.news(at))
        if member.gate:
            from aiox_delegate.workflows import pipeline

            pipeline.check_complete(member.gate, waived_validation=member.waived_validation, run=run.name)


def write(tasks: Sequence[Member], at: str) -> list[Path]:
    """Gives the files that hold the news. Safe to repeat with the same `at`."""
    written: dict[Path, None] = {}
    for member in tasks:
        if member.run.story is None:
            continue
        if member.gate and member.landed and member.review:
            written |= dict.fromkeys(_complete_gates(member, member.gate, member.review))
        else:
            stories.announce(member.run, member.job.task, member.news(at))
            written |= {} if member.job.task.format in ("prompt", "aiox-task") else {member.run.story: None}
    return list(written)


def _complete_gates(member: Member, gate: Path, result: Review) -> list[Path]:
    from aiox_delegate.workflows import pipeline

    run, job, rulings = member.run, member.job, result.rulings
    if run.batch:
        pipeline.start(gate, run=run.name, allowed=job.task.allowed, checks=[check.command for check in job.checks])
    stories.record_evidence(run, job.task, result)
    return pipeline.complete(
        gate,
        run=run.name,
        summary="; ".join(_evidence(result)),
        attested=rulings.attested,
        waived=list(rulings.waived),
        reason=next(iter(rulings.waived.values()), None),
        waived_validation=member.waived_validation,
    )
