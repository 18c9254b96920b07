"""The one shape that every story, task and prompt is read into, and the news that is written back."""

from typing import Literal, get_args

from msgspec import Struct

PlanFormat = Literal["spec-kit", "kiro", "openspec", "task-master", "ralph"]
Format = Literal["aiox-story", "aiox-task", "aidf-task", "foundry", "pipeline-task", "prompt", PlanFormat]
State = Literal["draft", "ready", "blocked", "shelved", "finished"]
Mode = Literal["yolo", "interactive", "preflight"]


class Criterion(Struct, frozen=True):
    id: str
    text: str


class Step(Struct, frozen=True):
    """A checkbox or subtask that was still open at launch."""

    id: str
    text: str
    parent: str | None = None  # The id of the step that it is a part of.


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
    format: Format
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
    warnings: tuple[str, ...] = ()

    @property
    def is_in_plan(self) -> bool:
        return self.format in get_args(PlanFormat)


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
    """Blocked work was taken up again."""

    at: str


News = Accepted | Blocked | Resumed
