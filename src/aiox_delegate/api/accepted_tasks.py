"""What an accept writes into stories and task records.

It tells what was proven from what was judged, and from the caller's word.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.batch import batch_branch
from aiox_delegate.batch.batch_branch import Merged
from aiox_delegate.model import task
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CriterionResult, Item, Review
from aiox_delegate.model.run import Run
from aiox_delegate.model.task import Accepted, News, TouchedFile
from aiox_delegate.model.text import shorten
from aiox_delegate.run import after_attempt
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.store.records import Record, Store
from aiox_delegate.tasks import find_story, formats, update_story
from aiox_delegate.tasks.gates import pipeline
from aiox_delegate.tasks.gates.files import TaskFiles

_LABELS = {
    "command": "Proven by the review",
    "judge": "Judged by a model",
    "attestation": "Attested by the caller",
}


class AcceptedTask(Struct, frozen=True, kw_only=True):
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
        row = formats.of(self.job.task)
        return row.takes_news if self.landed else row.can_say_blocked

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
        style = update_story.house_style(self.run.story, job.task, job.config.dev)
        unmet = [each.id for each in review.criteria if each.status != "pass"] + review.ids("waived")
        return Accepted(
            at=at,
            run=self.run.name,
            provider=self.run.provider,
            attempts=self.run.attempt,
            files=tuple(TouchedFile(change.path, change.status) for change in review.changes),
            evidence=tuple(_evidence_of(review)),
            story_status=style.accepted_status,
            steps=task.done_of(job.task.steps, review.steps),
            unmet=tuple(unmet),
            adds_records=style.adds_records,
        )

    @property
    def state_file(self) -> Path | None:
        return update_story.state_file(self.run.story, self.job.task) if self.run.story and self.landed else None


AcceptedTasks = Sequence[AcceptedTask]


def members(record: Record, run: Run, result: Review) -> list[AcceptedTask]:
    if run.is_batch:
        return batch_members(record, result)
    return [AcceptedTask(record=record, run=run, job=record.job.read(), review=result, landed=True)]


def batch_members(record: Record, result: Review) -> list[AcceptedTask]:
    """Merged tasks in the order of their merging, which puts dependencies first; then the blocked."""

    def member(name: str, merged: Merged | None) -> AcceptedTask:
        task = record.store.record(name)
        own = task.review.get()
        run = task.load()
        own = own and _as_ruled_in_batch(own, result, run.task_id or "")
        job = task.job.read()
        return AcceptedTask(record=task, run=run, job=job, review=own, landed=merged is not None, merged=merged)

    merges = batch_branch.merges(record, record.batch.read().base, result.last_merge)
    found = [member(merged.run, merged) for merged in merges]
    for state in batch_branch.states(record):
        if state.run and state.status == "blocked" and state.id not in result.left_out:
            found.append(member(state.run.name, None))
    return found


def _as_ruled_in_batch(own: Review, batch: Review, task: str) -> Review:
    """A task's own review, with what the caller settled in the batch's."""
    criteria = {each.id: each for each in batch.criteria}
    steps = {each.id: each for each in batch.steps}
    items = {each.id: each for each in batch.checklist}

    def ruled(item: Item) -> Item:
        if item.status != "open" or item.id not in items or items[item.id].status == "open":
            return item
        return replace(item, status="pass", by="attestation")

    return replace(
        own,
        rulings=batch.rulings,
        checklist=tuple(map(ruled, own.checklist)),
        criteria=tuple(replace(criteria.get(f"{task}/{each.id}", each), id=each.id) for each in own.criteria),
        steps=tuple(replace(steps.get(f"{task}/{each.id}", each), id=each.id) for each in own.steps),
    )


def require_possible(tasks: AcceptedTasks, at: str) -> None:
    """Each story still asks for what was reviewed, and can take the news."""
    for story, own in _by_story(tasks).items():
        current = {task.id: task for task in find_story.read(story, any_text=True)} if story.exists() else {}
        for member in (member for member in own if member.landed):
            run, job = member.run, member.job
            if job.task.id not in current or current[job.task.id].criteria != job.story_criteria:
                hint = f"put them back, or have the work redone: aiox-delegate iterate {run.name}"
                raise RepositoryError(f"the criteria in {story} changed since the launch, or it is gone", hint)
            if member.gate:
                pipeline.check_complete(member.gate, waived_validation=member.waived_validation, run=run.name)
            elif len(current) == 1:
                update_story.updated(run, job.task, member.news(at))


def _by_story(tasks: AcceptedTasks) -> dict[Path, list[AcceptedTask]]:
    groups: dict[Path, list[AcceptedTask]] = {}
    for member in tasks:
        if member.run.story:
            groups.setdefault(member.run.story, []).append(member)
    return groups


def write(store: Store, tasks: AcceptedTasks, at: str) -> list[Path]:
    """Gives the files that hold the news. Safe to repeat with the same `at`."""
    with store.lock("stories"):
        for story, own in _by_story(tasks).items():
            if own[0].has_news and story.exists():
                _write_one(story, own, at)
    return _files(tasks)


def _write_one(story: Path, own: AcceptedTasks, at: str) -> None:
    first = own[0]
    if len(own) > 1 and not first.gate:
        news = {member.job.task.id: member.news(at) for member in own}
        write_own(story, formats.write_back(story.read_bytes(), str(story), news, story.parent))
    elif first.gate and first.landed and first.review:
        _complete_gates(first, first.gate, first.review)
    else:
        told = first.news(at)
        update_story.announce(first.run, first.job.task, told)
        if isinstance(told, Accepted):
            update_story.write_state_file(story, first.job.task, told)


def _files(tasks: AcceptedTasks) -> list[Path]:
    found: list[Path] = []
    for story, (first, *_) in _by_story(tasks).items():
        if first.gate and story.exists():
            found += TaskFiles(story).paths()
        elif first.has_news and story.exists():
            found += [path for path in (story, first.state_file) if path and path.exists()]
    return list(dict.fromkeys(found))


def closing_notes(tasks: AcceptedTasks) -> list[str]:
    """A tracker is never changed from here, so the caller is told how to close its issues."""
    commands = [member.job.task.close_command for member in tasks if member.landed]
    joined = "; ".join(filter(None, commands))
    return [f"the tracker is unchanged, so close the work there: {joined}"] if joined else []


def contents(tasks: AcceptedTasks) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in _files(tasks)}


def put_back(tasks: AcceptedTasks, before: dict[Path, bytes]) -> None:
    """Undoes `write`, given the `contents` from before it."""
    added = set(_files(tasks)).difference(before)
    for path, content in before.items():
        write_own(path, content)
    for path in added:
        path.unlink()


def _complete_gates(member: AcceptedTask, gate: Path, result: Review) -> None:
    run, job, rulings = member.run, member.job, result.rulings
    if run.batch:
        pipeline.start(gate, run=run.name, allowed=job.task.allowed, checks=[check.command for check in job.checks])
    update_story.record_evidence(run, job.task, result)
    pipeline.complete(
        gate,
        run=run.name,
        summary="; ".join(_evidence_of(result)),
        attested=rulings.attested,
        waived=list(rulings.waived),
        reason=next(iter(rulings.waived.values()), None),
        waived_validation=member.waived_validation,
    )


def _evidence_of(review: Review) -> Iterator[str]:
    for check in review.checks:
        outcome = "passed" if check.exit_code == 0 else f"exit {check.exit_code}"
        yield f"{check.command}: {outcome}"
    entries: list[CriterionResult | Item] = [*review.criteria]
    entries += [item for item in review.checklist if item.id != "criteria"]
    for by, label in _LABELS.items():
        # An item that passes with no `by` was seen to hold in the change itself.
        names = [each.id for each in entries if each.status == "pass" and (each.by or "command") == by]
        if names:
            yield f"{label}: {', '.join(names)}"
    for target, reason in review.rulings.waived.items():
        yield f"Waived {target}: {reason}"
    for step in review.steps:
        if not step.done:
            yield f"Left unticked ({step.evidence}): {shorten(step.text, 100)}"
