"""The text files that Task Master writes beside `tasks.json`, one a task, in its older and its markdown layout."""

import re

from aiox_delegate.model.task import Task
from aiox_delegate.tasks.readers.task_master import Entry, Subtask, as_task

_NAMES = "Task ID|Title|Status|Dependencies|Priority|Description|Details|Test Strategy|Subtasks"
_FIELD = re.compile(rf"(?i)(?:(?:#{{1,3}} |\*\*)({_NAMES}):(?:\*\*)?|## (Subtasks)\s*+$)[ \t]*+")
# `## 1. Title [pending]`, or `### 2.1. Title` with a status field below it.
_SUBTASK = re.compile(r"## \d++\. (?P<titled>.*) \[(?P<status>[\w -]++)\]\s*+$|### \d++\.\d++\. (?P<title>.*)")
_STATUS = re.compile(r"\w[\w-]*+")


class Record:
    """The fields of the task or of one subtask, and where its status stands."""

    def __init__(self) -> None:
        self.fields: dict[str, list[str]] = {}
        self.status_at: tuple[int, int, int] | None = None  # Line, first column, and the column after the last.

    def __getitem__(self, name: str) -> str:
        return "\n".join(self.fields.get(name, ())).strip()


def records(lines: list[str]) -> list[Record]:
    """The task's record, then each subtask's."""
    found = [Record()]
    value: list[str] = []
    for number, line in enumerate(lines):
        subtask = _SUBTASK.match(line) if "subtasks" in found[0].fields else None
        field = _FIELD.match(line)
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


def _subtask_record(heading: re.Match[str], number: int) -> Record:
    record = Record()
    record.fields["title"] = [heading["titled"] or heading["title"] or ""]
    if heading["status"]:
        record.fields["status"] = [heading["status"]]
        record.status_at = (number, *heading.span("status"))
    return record


def entry_of(found: list[Record]) -> Entry:
    task, *subtasks = found
    return Entry(
        id=task["task id"].partition("\n")[0].strip(),
        title=task["title"],
        description=task["description"],
        details=task["details"],
        test_strategy=task["test strategy"].removesuffix("No test strategy provided."),
        status=task["status"] or None,
        dependencies=re.findall(r"\d+(?:\.\d+)?", task["dependencies"]),
        subtasks=[Subtask(each["title"], each["description"], each["details"], each["status"]) for each in subtasks],
    )


def read(lines: list[str]) -> Task:
    return as_task(entry_of(records(lines)), in_order=False)
