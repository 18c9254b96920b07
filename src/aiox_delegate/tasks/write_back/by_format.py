"""Choosing the writer for a file."""

import codecs
from collections.abc import Mapping
from pathlib import Path

from aiox_delegate.model.task import Accepted, News
from aiox_delegate.tasks import recognise_json, recognise_markdown
from aiox_delegate.tasks.file_text import is_json, text_of
from aiox_delegate.tasks.plan_folder import PlanFolder
from aiox_delegate.tasks.readers import kiro, openspec, pipeline_record, spec_kit
from aiox_delegate.tasks.write_back import aidf, foundry, plans, story


def write_back(data: bytes, source: str, news: Mapping[str | None, News], folder: Path | None = None) -> bytes:
    """The file with each task's news in it, and every other byte as it was.

    `news` is keyed by task id. News for a task that has left its list is dropped.
    """
    text = text_of(data, source)
    write = _write_json if is_json(text, source) else _write_markdown
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return mark + write(text, source, news, PlanFolder(folder)).encode()


def _write_json(text: str, source: str, news: Mapping[str | None, News], folder: PlanFolder) -> str:
    kind, file = recognise_json.parse(text, source, folder)
    if kind == "task-master":
        return plans.write_task_master(file, news)
    if kind == "ralph":
        return plans.write_ralph(file, news)
    if pipeline_record.is_record(file.objects[0]):
        return text  # A staged task record is written by its gates.
    return foundry.write(file, news)


def _write_markdown(text: str, source: str, news: Mapping[str | None, News], folder: PlanFolder) -> str:
    kind, doc, fields = recognise_markdown.parse(text, source, folder)
    only = next(iter(news.values()))  # Most formats hold one task a file.
    match kind:
        case "aidf-task":
            return aidf.write(doc, fields, only)
        case "aiox-story" if isinstance(only, Accepted):
            return story.write(doc, fields, only)
        case "spec-kit":
            return plans.tick_parts(doc, spec_kit.parts(doc), news)
        case "kiro":
            return plans.tick_parts(doc, kiro.parts(doc), news)
        case "openspec":
            [whole] = openspec.parts(doc)
            return plans.tick_parts(doc, [whole], {whole.id: only})
        case "task-master":
            return plans.write_task_master_text(doc, only)
    return text
