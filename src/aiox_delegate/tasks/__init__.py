"""Stories, tasks and prompts: one file a format, recognised by content and imported only when met."""

import codecs
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, News, Task
from aiox_delegate.text.read_input import decode

if TYPE_CHECKING:
    from aiox_delegate.tasks.json_file import JsonFile


def read(data: bytes, source: str) -> tuple[Task, ...]:
    """Every task in a file. Markdown in no known format is a prompt."""
    text = _text(data, source)
    if file := _as_json(text, source):
        return _read_json(file)
    from aiox_delegate.tasks.markdown import parse

    kind, doc, fields = parse(text, source)
    if kind == "aiox-story":
        from aiox_delegate.tasks import story

        return (story.read(doc, fields),)
    if kind == "aidf-task":
        from aiox_delegate.tasks import aidf

        return (aidf.read(doc, fields),)
    if kind == "aiox-task":
        from aiox_delegate.tasks import aiox_task

        return (aiox_task.read(doc, fields),)
    from aiox_delegate.tasks import prompt

    return (prompt.read(doc),)


def read_prompt(text: str, source: str) -> Task:
    """The contract in a prompt's text. No content is an error."""
    from aiox_delegate.tasks import document, prompt

    return prompt.read(document.Document(text.removeprefix("\ufeff")))


def write_back(data: bytes, source: str, task_id: str | None, news: News) -> bytes:
    """The file with the news in it, and every other byte as it was."""
    from aiox_delegate.tasks import aidf, foundry, markdown, pipeline, story

    text = _text(data, source)
    if file := _as_json(text, source):
        text = text if pipeline.is_record(file.objects[0]) else foundry.write(file, task_id, news)
    else:
        kind, doc, fields = markdown.parse(text, source)
        if kind == "aidf-task":
            text = aidf.write(doc, fields, news)
        elif kind == "aiox-story" and isinstance(news, Accepted):
            text = story.write(doc, fields, news)
    return (codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b"") + text.encode()


def bind_inputs(task: Task, given: Mapping[str, str]) -> dict[str, str]:
    """The `--input` values, checked against the task's declarations and in their order."""
    if not (given or task.inputs):
        return {}
    from aiox_delegate.tasks.inputs import bind

    return bind(task, given)


def advice(task: Task) -> tuple[str, ...]:
    """Warnings about a task that can be delegated but is likely to go wrong."""
    from aiox_delegate.tasks.anti_patterns import warnings

    return tuple(warnings(task))


def _text(data: bytes, source: str) -> str:
    text = decode(data, source)
    if not text.strip():
        raise InputError(f"{source} is empty", "write a story or task in it; aiox-delegate new prints a skeleton")
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"{source}, line {line}: a NUL byte, where text was expected", "save the file as UTF-8")
    return text


def _as_json(text: str, source: str) -> "JsonFile | None":
    """Markdown may start with a bracket too, but not in these ways."""
    if not (source.lower().endswith(".json") or re.match(r'\s*+(?:\{\s*+["}]|\[\s*+(?:[{\]"]|\[\s*+[\[{\]]))', text)):
        return None
    from aiox_delegate.tasks.json_file import JsonFile

    return JsonFile(text, source)


def _read_json(file: "JsonFile") -> tuple[Task, ...]:
    from aiox_delegate.tasks import foundry, pipeline

    tasks: dict[str | None, Task] = {}
    for index, data in enumerate(file.objects):
        task = (pipeline if pipeline.is_record(data) else foundry).read(file, index)
        if tasks.setdefault(task.id, task) is not task:
            raise file.error(index, "task_id", "this id is repeated", "give each task a task_id of its own")
    return tuple(tasks.values())
