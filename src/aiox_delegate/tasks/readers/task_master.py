"""Task Master's `tasks.json`. Each top-level task is a task, held to its test strategy."""

import re
from typing import Any

from msgspec import Struct

from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.task import Step, Task
from aiox_delegate.tasks.json_file import JsonFile, criteria_from, stripped
from aiox_delegate.tasks.markdown.blocks import MARKER, unmarked
from aiox_delegate.tasks.markdown.path_lists import mentioned_in
from aiox_delegate.tasks.markdown.prohibitions import orders_in_text
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.plan_folder import PlanFolder
from aiox_delegate.text.read_input import load_json

_OWN_FIELDS = {"testStrategy", "subtasks", "details"}


class Subtask(Struct, frozen=True, rename="camel"):
    title: str = ""
    description: str | None = None
    details: str | None = None
    status: str | None = None


class Entry(Struct, frozen=True, rename="camel"):
    id: int | float | str
    title: str
    description: str = ""
    details: str = ""
    test_strategy: str = ""
    status: str | None = None
    dependencies: list[int | float | str] = []
    subtasks: list[Subtask] = []

    @property
    def name(self) -> str:
        return str(self.id).removesuffix(".0")


def place_of_tasks(data: Any, folder: PlanFolder) -> tuple[str, ...] | None:
    """The keys that lead to the list of tasks: that of the current tag, in a file with tags."""
    if _holds_tasks(data):
        return ("tasks",)
    tags = _tags(data)
    if not tags:
        return None
    wanted = [tag for tag in (_current_tag(folder), "master") if tag in tags]
    return (wanted or tags)[0], "tasks"


def _tags(data: Any) -> list[str]:
    return [name for name, value in data.items() if _holds_tasks(value)] if isinstance(data, dict) else []


def _holds_tasks(value: Any) -> bool:
    tasks = value.get("tasks") if isinstance(value, dict) else None
    if not (isinstance(tasks, list) and tasks and isinstance(tasks[0], dict)):
        return False
    return "id" in tasks[0] and any(isinstance(task, dict) and _OWN_FIELDS & task.keys() for task in tasks)


def _current_tag(folder: PlanFolder) -> str:
    try:
        state = load_json(folder.text("../state.json"), "state.json")
    except InputError:
        return "master"
    return str(state.get("currentTag")) if isinstance(state, dict) else "master"


def read(file: JsonFile, folder: PlanFolder) -> list[Task]:
    entries = [file.convert(index, Entry) for index in range(len(file.objects))]
    in_order = not any(entry.dependencies for entry in entries)
    other_tags = [tag for tag in _tags(file.data) if tag != file.place[0]]
    warnings = []
    if other_tags:
        warnings.append(f"only the tag {file.place[0]} is read, not {some(other_tags)}: see `task-master use-tag`")
    documents = folder.files("../docs/prd.*")
    return [as_task(entry, in_order=in_order, documents=documents, warnings=tuple(warnings)) for entry in entries]


def as_task(entry: Entry, *, in_order: bool, documents: tuple[str, ...] = (), warnings: tuple[str, ...] = ()) -> Task:
    # A dependency on the subtask 3.2 is one on task 3.
    needed = [str(reference).partition(".")[0] for reference in entry.dependencies]
    described = [_described(subtask) for subtask in entry.subtasks]
    body = "\n\n".join(stripped([entry.description, entry.details, *described]))
    return Task(
        format="task-master",
        id=entry.name,
        title=entry.title,
        status=entry.status,
        state=state_of(entry.status),
        body=body,
        criteria=criteria_from(_statements(entry.test_strategy) or [entry.description.strip() or entry.title]),
        forbidden_prose=stripped(orders_in_text(body)),
        mentioned=tuple(mentioned_in(body.splitlines())),
        depends_on=stripped([name for name in needed if name != entry.name]),
        steps=tuple(open_subtasks(entry).values()),
        documents=documents,
        in_order=in_order,
        warnings=warnings,
    )


def open_subtasks(entry: Entry) -> dict[int, Step]:
    """The open subtasks, by their index. A deferred or cancelled subtask is not part of the work."""
    steps = {}
    for index, subtask in enumerate(entry.subtasks):
        if state_of(subtask.status) in ("ready", "blocked"):
            steps[index] = Step(f"S{index + 1}", subtask.title)
    return steps


def _described(subtask: Subtask) -> str:
    heading = f"Subtask ({subtask.status or 'pending'}): {subtask.title}"
    return "\n".join(stripped([heading, subtask.description or "", subtask.details or ""]))


def _statements(strategy: str) -> list[str]:
    """A strategy that is a list gives one criterion an item. Any other is one criterion."""
    lines = strategy.strip().splitlines()
    if not lines or not MARKER.match(lines[0]) or "```" in strategy:
        return list(stripped([strategy]))
    kind = r"\d" if lines[0][0].isdigit() else re.escape(lines[0][0])
    items = re.split(rf"\n(?={kind}\d*+[.)]? )", strategy.strip())
    return [unmarked(item) for item in items]
