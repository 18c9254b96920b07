"""Choosing the writer for a file."""

import codecs
from collections.abc import Mapping, Sequence
from pathlib import Path

from aiox_delegate import tasks
from aiox_delegate.model.task import Accepted, Blocked, News, Resumed
from aiox_delegate.tasks import is_json, text_of
from aiox_delegate.tasks.formats import kiro, openspec, pipeline_record, spec_kit, task_master
from aiox_delegate.tasks.formats.foundry import FoundryEntry
from aiox_delegate.tasks.formats.plan_parts import Part, PlanFolder
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.tasks.markdown.criteria import open_steps
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.write_back import aidf, story
from aiox_delegate.tasks.write_back.line_edits import Edits

_TASK_MASTER_STATUSES = {Accepted: "done", Blocked: "blocked", Resumed: "in-progress"}

_STATUSES = {Accepted: "completed", Blocked: "blocked", Resumed: "in_progress"}


def write_back(data: bytes, source: str, news: Mapping[str | None, News], folder: Path | None = None) -> bytes:
    """The file with each task's news in it, and every other byte as it was.

    `news` is keyed by task id. News for a task that has left its list is dropped.
    """
    text = text_of(data, source)
    write = _write_json if is_json(text, source) else _write_markdown
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return mark + write(text, source, news, PlanFolder(folder)).encode()


def _write_json(text: str, source: str, news: Mapping[str | None, News], folder: PlanFolder) -> str:
    kind, file = tasks.recognise_json(text, source, folder)
    if kind == "task-master":
        return _write_task_master(file, news)
    if kind == "ralph":
        return _write_ralph(file, news)
    if pipeline_record.is_record(file.objects[0]):
        return text  # A staged task record is written by its gates.
    return _write(file, news)


def _write_markdown(text: str, source: str, news: Mapping[str | None, News], folder: PlanFolder) -> str:
    kind, doc, fields = tasks.recognise_markdown(text, source, folder)
    only = next(iter(news.values()))  # Most formats hold one task a file.
    match kind:
        case "aidf-task":
            return aidf.write(doc, fields, only)
        case "aiox-story" if isinstance(only, Accepted):
            return story.write(doc, fields, only)
        case "spec-kit":
            return _tick_parts(doc, spec_kit.parts(doc), news)
        case "kiro":
            return _tick_parts(doc, kiro.parts(doc), news)
        case "openspec":
            [whole] = openspec.parts(doc)
            return _tick_parts(doc, [whole], {whole.id: only})
        case "task-master":
            return _write_task_master_text(doc, only)
    return text


# Marking a plan's tasks as done, in the plan's own way. Nothing else is written into a plan.


def _tick_parts(doc: Document, parts: Sequence[Part], news: Mapping[str | None, News]) -> str:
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


def _write_ralph(file: JsonFile, news: Mapping[str | None, News]) -> str:
    for user_story in file.objects:
        if not isinstance(news.get(str(user_story.get("id"))), Accepted):
            continue
        if "passes" in user_story or "status" not in user_story:
            user_story["passes"] = True
        else:
            user_story["status"] = "done"
    return file.rewritten()


def _write_task_master(file: JsonFile, news: Mapping[str | None, News]) -> str:
    for index, task in enumerate(file.objects):
        entry = file.convert(index, task_master.TaskMasterEntry)
        told = news.get(entry.name)
        if told is None:
            continue
        task["status"] = _TASK_MASTER_STATUSES[type(told)]
        for position in _settled_subtasks(entry, told):
            task["subtasks"][position]["status"] = "done"
    return file.rewritten()


def _write_task_master_text(doc: Document, news: News) -> str:
    edits = Edits(doc)
    found = task_master.text_records(doc.lines)
    task, *subtasks = found
    changes = [(task, _TASK_MASTER_STATUSES[type(news)])]
    changes += [(subtasks[position], "done") for position in _settled_subtasks(task_master.entry_of(found), news)]
    for record, status in changes:
        if record.status_at:
            number, start, end = record.status_at
            edits.lines[number] = edits.lines[number][:start] + status + edits.lines[number][end:]
    return edits.result()


def _settled_subtasks(entry: task_master.TaskMasterEntry, news: News) -> list[int]:
    settled = news.steps if isinstance(news, Accepted) else ()
    return [position for position, step in task_master.open_subtasks(entry).items() if step in settled]


# Setting the status of tasks in a Foundry file.


def _write(file: JsonFile, news: Mapping[str | None, News]) -> str:
    for index, task in enumerate(file.objects):
        task_id = file.convert(index, FoundryEntry).task_id
        if task_id in news:
            task["status"] = _STATUSES[type(news[task_id])]
    return file.rewritten()
