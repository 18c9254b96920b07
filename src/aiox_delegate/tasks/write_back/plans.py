"""Marking a plan's tasks as done, in the plan's own way. Nothing else is written into a plan."""

from collections.abc import Mapping, Sequence

from aiox_delegate.model.task import Accepted, Blocked, News, Resumed
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.plan_parts import Part
from aiox_delegate.tasks.markdown.steps import open_steps
from aiox_delegate.tasks.readers import task_master, task_master_text
from aiox_delegate.tasks.write_back.line_edits import Edits

_TASK_MASTER_STATUSES = {Accepted: "done", Blocked: "blocked", Resumed: "in-progress"}


def tick_parts(doc: Document, parts: Sequence[Part], news: Mapping[str | None, News]) -> str:
    """Ticks the settled steps of each accepted part, and the part's own box if it has one."""
    edits = Edits(doc)
    for part in parts:
        told = news.get(part.id)
        if not isinstance(told, Accepted):
            continue
        settled = set(told.steps)
        edits.tick_started(number for number, step in open_steps(doc, part.step_lines).items() if step in settled)
        if part.own_box is not None:
            edits.tick_started([part.own_box])
    return edits.result()


def write_ralph(file: JsonFile, news: Mapping[str | None, News]) -> str:
    for story in file.objects:
        if not isinstance(news.get(str(story.get("id"))), Accepted):
            continue
        if "passes" in story or "status" not in story:
            story["passes"] = True
        else:
            story["status"] = "done"
    return file.rewritten()


def write_task_master(file: JsonFile, news: Mapping[str | None, News]) -> str:
    for index, task in enumerate(file.objects):
        entry = file.convert(index, task_master.Entry)
        told = news.get(entry.name)
        if told is None:
            continue
        task["status"] = _TASK_MASTER_STATUSES[type(told)]
        for position in _settled_subtasks(entry, told):
            task["subtasks"][position]["status"] = "done"
    return file.rewritten()


def write_task_master_text(doc: Document, news: News) -> str:
    edits = Edits(doc)
    found = task_master_text.records(doc.lines)
    task, *subtasks = found
    changes = [(task, _TASK_MASTER_STATUSES[type(news)])]
    changes += [(subtasks[position], "done") for position in _settled_subtasks(task_master_text.entry_of(found), news)]
    for record, status in changes:
        if record.status_at:
            number, start, end = record.status_at
            edits.lines[number] = edits.lines[number][:start] + status + edits.lines[number][end:]
    return edits.result()


def _settled_subtasks(entry: task_master.Entry, news: News) -> list[int]:
    settled = news.steps if isinstance(news, Accepted) else ()
    return [position for position, step in task_master.open_subtasks(entry).items() if step in settled]
