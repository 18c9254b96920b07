"""Choosing the writer for a file."""

import codecs
from collections.abc import Mapping

from aiox_delegate.model.task import Accepted, News
from aiox_delegate.tasks import recognise_markdown
from aiox_delegate.tasks.file_text import is_json, text_of
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.tasks.readers import pipeline_record
from aiox_delegate.tasks.write_back import aidf, foundry, story


def write_back(data: bytes, source: str, news: Mapping[str | None, News]) -> bytes:
    """The file with each task's news in it, and every other byte as it was.

    `news` is keyed by task id. News for a task that has left its list is dropped.
    """
    text = text_of(data, source)
    write = _write_json if is_json(text, source) else _write_markdown
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return mark + write(text, source, news).encode()


def _write_json(text: str, source: str, news: Mapping[str | None, News]) -> str:
    file = JsonFile(text, source)
    if pipeline_record.is_record(file.objects[0]):
        return text  # Its gates write it.
    return foundry.write(file, news)


def _write_markdown(text: str, source: str, news: Mapping[str | None, News]) -> str:
    kind, doc, fields = recognise_markdown.parse(text, source)
    only = next(iter(news.values()))
    if kind == "aidf-task":
        return aidf.write(doc, fields, only)
    if kind == "aiox-story" and isinstance(only, Accepted):
        return story.write(doc, fields, only)
    return text
