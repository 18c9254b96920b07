"""The table of task formats. To add one, write a file here that recognises, reads and writes it, and give it a row."""

import codecs
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.requirements import only_verifies
from aiox_delegate.model.task import Accepted, Task
from aiox_delegate.tasks import house_style
from aiox_delegate.tasks.formats import (
    aidf,
    aiox_task,
    beads,
    foundry,
    github_issue,
    gsd,
    kiro,
    openspec,
    pipeline_record,
    prompt,
    ralph,
    signs,
    spec_kit,
    story,
    task_master,
)
from aiox_delegate.tasks.task_file import NewsById, Syntax, TaskFile

_DATA_FILES = (".yaml", ".yml", ".toml", ".xml", ".csv")


class StateFile(Struct, frozen=True):
    """A second file, which holds a task's state. Both functions are given the task's own file."""

    find: Callable[[Path, Task], Path | None]
    write: Callable[[bytes, Path, Task, Accepted], bytes]


class Format(Struct, frozen=True):
    """One row of the table. Other code asks a task's row, and never looks at its name."""

    name: str  # Its reader gives each task this `format`, and records store it.
    recognises: Callable[[TaskFile], bool]
    read: Callable[[TaskFile], Sequence[Task]]
    write: Callable[[TaskFile, NewsById], str] | None = None  # Gives the file's text with the news in it.
    state_file: StateFile | None = None
    syntax: tuple[Syntax, ...] = ("markdown",)

    # What its tasks are. A plan is a set of tasks that belong together. A definition is there to be run many times.
    holds: Literal["work", "plan", "definition", "free text"] = "work"
    plan_files: tuple[str, ...] = ()  # Patterns for the files that hold the tasks in a plan's folder.
    json_sign: bytes | None = None  # A pattern that marks its files among the other JSON files of a folder.

    has_exact_ids: bool = False  # Otherwise a dependency is a person's note, such as "Task #3".
    ids_repeat: bool = False  # Every plan counts from 1.
    named_by_folder: bool = False  # A plan's name is its folder's.
    has_phases: bool = False  # Each folder of its plans builds on the folder before it.

    can_say_blocked: bool = False
    follows_runs: bool = False  # It is also told when a run starts, crashes or is rejected.
    has_gates: bool = False  # Its state is kept by `tasks/gates`.
    has_house_style: bool = False  # A project's own tool may track it, in words and files of its own.

    @property
    def is_plan(self) -> bool:
        return self.holds == "plan"

    @property
    def has_state(self) -> bool:
        return self.holds in ("work", "plan")

    @property
    def takes_news(self) -> bool:
        return bool(self.write or self.state_file or self.has_gates)


PROMPT = Format("prompt", lambda file: True, prompt.read, holds="free text")

# The first row that recognises a file reads it, so the surer signs come first.
FORMATS = (
    Format(
        "pipeline-task", pipeline_record.recognises, pipeline_record.read,
        syntax=("json",), json_sign=b"task_id", has_exact_ids=True, can_say_blocked=True, has_gates=True,
    ),
    Format(
        "foundry", foundry.recognises, foundry.read, foundry.write,
        syntax=("json",), json_sign=b"task_id", has_exact_ids=True, can_say_blocked=True, follows_runs=True,
    ),
    Format(
        "gsd", gsd.recognises, gsd.read, state_file=StateFile(gsd.summary_file, gsd.write_summary),
        holds="plan", plan_files=("*PLAN*.md",), has_exact_ids=True, has_phases=True,
    ),
    Format(
        "task-master", task_master.recognises, task_master.read, task_master.write,
        syntax=("json", "markdown"), holds="plan", plan_files=("tasks.json", "tasks/tasks.json"),
        has_exact_ids=True, ids_repeat=True, can_say_blocked=True,
    ),
    Format(
        "ralph", ralph.recognises, ralph.read, ralph.write,
        syntax=("json",), holds="plan", plan_files=("prd.json",), has_exact_ids=True, ids_repeat=True,
    ),
    Format(
        "github-issue", github_issue.recognises, github_issue.read,
        syntax=("json",), json_sign=rb'"number": ?\d', has_exact_ids=True,
    ),
    Format(
        "beads", beads.recognises, beads.read,
        syntax=("json lines",), holds="plan", plan_files=("issues.jsonl",), has_exact_ids=True,
    ),
    Format(
        "openspec", openspec.recognises, openspec.read, openspec.write,
        holds="plan", plan_files=("tasks.md", "proposal.md"), has_exact_ids=True,
    ),
    Format(
        "spec-kit", spec_kit.recognises, spec_kit.read, spec_kit.write,
        holds="plan", plan_files=("tasks.md",), has_exact_ids=True, ids_repeat=True, named_by_folder=True,
    ),
    Format(
        "kiro", kiro.recognises, kiro.read, kiro.write,
        holds="plan", plan_files=("tasks.md",), has_exact_ids=True, ids_repeat=True, named_by_folder=True,
    ),
    Format(
        "aiox-story", signs.is_story, story.read, story.write,
        state_file=StateFile(house_style.sprint_file, house_style.with_sprint_status), has_house_style=True,
    ),
    Format("aidf-task", signs.is_aidf_task, aidf.read, aidf.write, can_say_blocked=True, follows_runs=True),
    Format("aiox-task", aiox_task.recognises, aiox_task.read, holds="definition"),
    PROMPT,
)  # fmt: skip
_BY_NAME = {row.name: row for row in FORMATS}


class UnknownFormatError(InputError):
    """A file holds data, and none that a reader knows."""

    def __init__(self, source: str) -> None:
        known = ", ".join(row.name for row in FORMATS)
        hint = f"pass --plan-criteria to delegate it as plain text, or use one of these: {known}"
        super().__init__(f"{source} is not in a format that aiox-delegate reads", hint)


def of(task: Task) -> Format:
    """A record from a later release may name a format that has no row here. Nothing is written into such a file."""
    return _BY_NAME.get(task.format, PROMPT)


def read(content: bytes, source: str, folder: Path | None = None, *, any_text: bool = False) -> tuple[Task, ...]:
    """Every task in a file. A plan's other files are read from `folder`.

    With `any_text`, data in no known format is one task, which has no criteria yet.
    """
    file = TaskFile(content, source, folder)
    try:
        found = _tasks_in(file)
    except UnknownFormatError:
        if not any_text:
            raise
        found = [prompt.read_data(file)]
    return tuple(replace(task, only_verifies=True) if only_verifies(task) else task for task in found)


def _tasks_in(file: TaskFile) -> Sequence[Task]:
    found = _recognise(file).read(file)
    if not found:
        raise InputError(f"{file.source} lists no task", "write each as a checkbox, such as `- [ ] 1. Add the form`")
    if file.name.lower().endswith(_DATA_FILES) and not file.is_json and not found[0].criteria:
        raise UnknownFormatError(file.source)
    return found


def write_back(content: bytes, source: str, news: NewsById, folder: Path | None = None) -> bytes:
    """The file with each task's news in it, and every other byte as it was.

    News for a task that has left its list is dropped.
    """
    file = TaskFile(content, source, folder)
    write = _recognise(file).write
    if write is None:
        return content
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    return mark + write(file, news).encode()


def _recognise(file: TaskFile) -> Format:
    for row in FORMATS:
        if file.syntax in row.syntax and row.recognises(file):
            return row
    raise UnknownFormatError(file.source)


def plan_files_in(folder: Path) -> list[Path]:
    """The files that may hold the tasks of a plan in this folder. Only reading them tells."""
    patterns = dict.fromkeys(pattern for row in FORMATS for pattern in row.plan_files)
    found = []
    for pattern in patterns:
        found += [file for file in sorted(folder.glob(pattern)) if file.is_file()]
    return found
