"""Task Master's `tasks.json`. Each top-level task is a task, held to its test strategy."""

import re
from typing import Any

from msgspec import Struct

from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.task import Accepted, Blocked, News, Resumed, Step, Task
from aiox_delegate.system.read_input import load_json
from aiox_delegate.tasks.json_file import JsonFile, criteria_from, stripped
from aiox_delegate.tasks.markdown.blocks import MARKER, unmarked
from aiox_delegate.tasks.markdown.contract import orders_in_text
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.line_edits import Edits
from aiox_delegate.tasks.markdown.path_lists import mentioned_in
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.task_file import NewsById, PlanFolder, TaskFile, only

_OWN_FIELDS = {"testStrategy", "subtasks", "details"}
_STATUSES = {Accepted: "done", Blocked: "blocked", Resumed: "in-progress"}

_NAMES = "Task ID|Title|Status|Dependencies|Priority|Description|Details|Test Strategy|Subtasks"
_FIELD = rf"(?i)(?:(?:#{{1,3}} |\*\*)({_NAMES}):(?:\*\*)?|## (Subtasks)\s*+$)[ \t]*+"
# `## 1. Title [pending]`, or `### 2.1. Title` with a status field below it.
_SUBTASK = r"## \d++\. (?P<titled>.*) \[(?P<status>[\w -]++)\]\s*+$|### \d++\.\d++\. (?P<title>.*)"
_STATUS = re.compile(r"\w[\w-]*+")


class Subtask(Struct, frozen=True, rename="camel"):
    title: str = ""
    description: str | None = None
    details: str | None = None
    status: str | None = None


class TaskMasterEntry(Struct, frozen=True, rename="camel"):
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


def recognises(file: TaskFile) -> bool:
    if file.is_json:
        return _place_of_tasks(file.data, file.folder) is not None
    return file.has_line(r"(?i)# Task ID: \w") and file.has_line(r"(?i)(?:# |\*\*)Title:")


def _place_of_tasks(data: Any, folder: PlanFolder) -> tuple[str, ...] | None:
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


def read(file: TaskFile) -> list[Task]:
    if file.is_json:
        return _read_list(_listed(file), file.folder)
    return [_as_task(_entry_of(_text_records(file.doc.lines)), in_order=False)]


def _listed(file: TaskFile) -> JsonFile:
    return file.json_at(_place_of_tasks(file.data, file.folder))


def _read_list(file: JsonFile, folder: PlanFolder) -> list[Task]:
    entries = file.entries(TaskMasterEntry, "id")
    in_order = not any(entry.dependencies for entry in entries)
    other_tags = [tag for tag in _tags(file.data) if tag != file.place[0]]
    warnings = []
    if other_tags:
        warnings.append(f"only the tag {file.place[0]} is read, not {some(other_tags)}: see `task-master use-tag`")
    documents = folder.files("../docs/prd.*")
    return [_as_task(entry, in_order=in_order, documents=documents, warnings=tuple(warnings)) for entry in entries]


def _as_task(
    entry: TaskMasterEntry, *, in_order: bool, documents: tuple[str, ...] = (), warnings: tuple[str, ...] = ()
) -> Task:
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
        steps=tuple(_open_subtasks(entry).values()),
        documents=documents,
        in_order=in_order,
        warnings=warnings,
    )


def _open_subtasks(entry: TaskMasterEntry) -> dict[int, Step]:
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


# The text files that Task Master writes beside `tasks.json`, one a task, in its older and its markdown layout.


class TaskMasterText:
    """The fields of the task or of one subtask, and where its status stands."""

    def __init__(self) -> None:
        self.fields: dict[str, list[str]] = {}
        self.status_at: tuple[int, int, int] | None = None  # Line, first column, and the column after the last.

    def __getitem__(self, name: str) -> str:
        return "\n".join(self.fields.get(name, ())).strip()


def _text_records(lines: list[str]) -> list[TaskMasterText]:
    """The task's record, then each subtask's."""
    found = [TaskMasterText()]
    value: list[str] = []
    for number, line in enumerate(lines):
        subtask = re.match(_SUBTASK, line) if "subtasks" in found[0].fields else None
        field = re.match(_FIELD, line)
        name = (field[1] or field[2]).lower() if field else ""
        if subtask:
            found.append(_subtask_record(subtask, number))
            value = []
        elif field and name not in found[-1].fields:
            value = found[-1].fields[name] = [line[field.end() :]]
            status = _STATUS.search(line, field.end()) if name == "status" else None
            if status:
                found[-1].fields[name] = [status[0]]
                found[-1].status_at = (number, *status.span())
        else:
            value.append(line)
    return found


def _subtask_record(heading: re.Match[str], number: int) -> TaskMasterText:
    record = TaskMasterText()
    record.fields["title"] = [heading["titled"] or heading["title"] or ""]
    if heading["status"]:
        record.fields["status"] = [heading["status"]]
        record.status_at = (number, *heading.span("status"))
    return record


def _entry_of(found: list[TaskMasterText]) -> TaskMasterEntry:
    task, *subtasks = found
    return TaskMasterEntry(
        id=task["task id"].partition("\n")[0].strip(),
        title=task["title"],
        description=task["description"],
        details=task["details"],
        test_strategy=task["test strategy"].removesuffix("No test strategy provided."),
        status=task["status"] or None,
        dependencies=re.findall(r"\d+(?:\.\d+)?", task["dependencies"]),
        subtasks=[Subtask(each["title"], each["description"], each["details"], each["status"]) for each in subtasks],
    )


# Setting the status of tasks and their subtasks.


def write(file: TaskFile, news: NewsById) -> str:
    if file.is_json:
        return _write_list(_listed(file), news)
    return _write_text(file.doc, only(news))


def _write_list(file: JsonFile, news: NewsById) -> str:
    for index, task in enumerate(file.objects):
        entry = file.convert(index, TaskMasterEntry)
        told = news.get(entry.name)
        if told is None:
            continue
        task["status"] = _STATUSES[type(told)]
        for position in _settled_subtasks(entry, told):
            task["subtasks"][position]["status"] = "done"
    return file.rewritten()


def _write_text(doc: Document, news: News) -> str:
    edits = Edits(doc)
    found = _text_records(doc.lines)
    task, *subtasks = found
    changes = [(task, _STATUSES[type(news)])]
    changes += [(subtasks[position], "done") for position in _settled_subtasks(_entry_of(found), news)]
    for record, status in changes:
        if record.status_at:
            number, start, end = record.status_at
            edits.lines[number] = edits.lines[number][:start] + status + edits.lines[number][end:]
    return edits.result()


def _settled_subtasks(entry: TaskMasterEntry, news: News) -> list[int]:
    settled = news.steps if isinstance(news, Accepted) else ()
    return [position for position, step in _open_subtasks(entry).items() if step in settled]
