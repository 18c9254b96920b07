"""The one shape that every story, task and prompt is read into, and the news that is written back.

A story's steps do not decide the verdict. They decide which boxes an accept ticks.
"""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

State = Literal["draft", "ready", "blocked", "shelved", "finished"]
Mode = Literal["yolo", "interactive", "preflight"]

# What it takes to settle a step. One that is itself a criterion stands and falls with that criterion.
Need = Literal["nothing", "its criterion", "criteria", "attestation", "its own id"]

_PERSON = r"(?:human|humano|operator|manual step|user action|owner action)"
_FOR_A_PERSON = (
    rf"(?i)[(\[]\W*(?:(?:requires?|needs?|by|for|somente|apenas|solo) (?:an? )?)?{_PERSON}"
    r"(?:[ -](?:only|required|action|task|step|gate))*\W*?(?:[)\]:,;—–]| - )"
    rf"|^\W*(?:[\d.]+\W+)?{_PERSON}(?:[ -](?:only|action|task|step))?[*_]*:"
    r"|\b(?:human|operator)[ -]only\b|\(manual(?: only)?\)|\[manual\]"
)


class Criterion(Struct, frozen=True):
    id: str
    text: str


class Step(Struct, frozen=True):
    """A checkbox or subtask that was still open at launch."""

    id: str
    text: str
    parent: str | None = None  # The id of the step that it is a part of.


def is_for_a_person(text: str) -> bool:
    """Whether a step or a title has a mark such as `(human only)`."""
    return bool(re.search(_FOR_A_PERSON, text[:1000]))


class Retry(Struct, frozen=True):
    attempts: int
    backoff: Literal["linear", "exponential"] | None = None
    delay: float = 1.0

    def pause(self, failures: int) -> float:
        """Seconds to wait after this many failed attempts."""
        if self.backoff is None:
            return 0.0
        return self.delay * (failures if self.backoff == "linear" else 1 << min(failures - 1, 10))


class TaskInput(Struct, frozen=True):
    """A parameter that an AIOX task definition declares."""

    name: str
    type: str = "string"
    required: bool = False
    choices: tuple[str, ...] = ()


class Task(Struct, frozen=True, kw_only=True):
    format: str  # The name of its row in `tasks/formats`.
    id: str | None = None
    title: str = ""
    status: str | None = None  # The status as written, without markup and notes.
    state: State = "ready"  # What the status means.
    body: str = ""  # Markdown for the executor: goal, requirements, steps and notes.
    criteria: tuple[Criterion, ...] = ()
    definition_of_done: tuple[str, ...] = ()  # This is empty unless it stands beside the criteria.
    allowed: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    allowed_prose: tuple[str, ...] = ()  # Scope lines that are no path. They are never guessed into patterns.
    forbidden_prose: tuple[str, ...] = ()
    mentioned: tuple[str, ...] = ()  # Paths named anywhere else, to offer when there is no scope.
    non_goals: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    unrun_checks: tuple[str, ...] = ()  # What it asks to have checked, in words that are not safe to run.
    tests_required: bool | None = None
    depends_on: tuple[str, ...] = ()
    blocks: tuple[str, ...] = ()
    other_role: str | None = None  # Who owns the work, if not a developer: "PO", "QA"...
    inputs: tuple[TaskInput, ...] = ()
    mode: Mode | None = None
    provider: str | None = None
    model: str | None = None
    retry: Retry | None = None
    project_id: str | None = None
    working_directory: str | None = None
    steps: tuple[Step, ...] = ()
    documents: tuple[str, ...] = ()  # A plan's design documents, from the folder of the task's file.
    in_order: bool = False  # Its plan states no dependencies, so it comes after the task before it.
    roles: tuple[str, ...] = ()  # The names of AIDF role files.
    checklists: tuple[str, ...] = ()  # The names of AIOX checklist files.
    outputs: tuple[str, ...] = ()  # Files that must exist afterwards.
    test_cases: tuple[str, ...] = ()  # Cases for which the work must bring tests.
    only_verifies: bool = False  # It asks for no work unless the checks fail.
    close_command: str | None = None  # What closes it in its tracker, which this tool never changes.
    warnings: tuple[str, ...] = ()


class TouchedFile(Struct, frozen=True):
    path: str
    status: Literal["added", "modified", "deleted"]


class Accepted(Struct, frozen=True, kw_only=True):
    """The reviewed change was accepted. Times are UTC, in ISO 8601."""

    at: str
    run: str
    provider: str
    attempts: int
    files: tuple[TouchedFile, ...]
    evidence: tuple[str, ...]  # One line of plain text each.
    story_status: str = "Ready for Review"
    steps: tuple[Step, ...] = ()  # The steps that were settled. No other step is ticked.
    unmet: tuple[str, ...] = ()  # The criteria and items that failed and were waived. They are not ticked.
    adds_records: bool = True  # Whether a missing File List or Change Log is added.


class Blocked(Struct, frozen=True, kw_only=True):
    """The work cannot go on without help."""

    at: str
    started_at: str
    attempts: int
    reason: str
    files: tuple[TouchedFile, ...]
    resume_command: str


class Resumed(Struct, frozen=True, kw_only=True):
    """Work has begun, or blocked work was taken up again."""

    at: str


class Rejected(Struct, frozen=True, kw_only=True):
    """The work was undone. Only a format that follows its runs is told."""

    status: str | None  # The task's status before the run.


News = Accepted | Blocked | Resumed | Rejected


class StepResult(Struct, frozen=True):
    id: str
    text: str
    needs: Need
    evidence: str
    criteria: tuple[str, ...] = ()  # The criteria that the step rests on, if it needs any.
    parent: str | None = None
    done: bool = False

    def of_task(self, task: str) -> "StepResult":
        """The step as a batch's review names it."""
        criteria = tuple(f"{task}/{name}" for name in self.criteria)
        return replace(self, id=f"{task}/{self.id}", criteria=criteria, parent=self.parent and f"{task}/{self.parent}")


def settled_steps(
    steps: Sequence[StepResult], met: Collection[str], attested: Collection[str]
) -> tuple[StepResult, ...]:
    """`met` are the criteria that pass. A step with an open part stays open."""
    results = []
    with_open_part: set[str | None] = set()
    for step in reversed(steps):
        result = _settled(step, met, attested)
        if result.done and step.id in with_open_part:
            result = replace(step, done=False, evidence="a part of it is open")
        if not result.done:
            with_open_part.add(step.parent)
        results.append(result)
    return tuple(reversed(results))


def _settled(step: StepResult, met: Collection[str], attested: Collection[str]) -> StepResult:
    if step.needs == "nothing":
        return replace(step, done=True)
    if step.needs in ("its criterion", "criteria") and all(name in met for name in step.criteria):
        return replace(step, done=True, evidence="the criteria that it serves are met")
    if step.id in attested:
        return replace(step, done=True, evidence="attested by the caller")
    return replace(step, done=False)


def covered_by_all(steps: Sequence[StepResult]) -> list[str]:
    """The open steps that `--attest all` settles."""
    return [step.id for step in steps if not step.done and step.needs in ("criteria", "attestation")]


def done_of(steps: Sequence[Step], results: Sequence[StepResult]) -> tuple[Step, ...]:
    done = {result.id for result in results if result.done}
    return tuple(step for step in steps if step.id in done)
