"""News for many tasks of one JSON list, written in a single pass."""

import codecs
import json
from collections.abc import Mapping
from typing import Any

from aiox_delegate.model.task import News
from aiox_delegate.tasks import foundry
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.text.json_layout import rewrite
from aiox_delegate.text.read_input import decode


def write_back(data: bytes, source: str, news: Mapping[str | None, News]) -> bytes:
    """Every other byte stays as it was. News for a task that has left the list is dropped."""
    file = JsonFile(decode(data, source), source)
    tasks = [_with_news(task, news.get(task["task_id"]), source) for task in file.objects]
    whole = json.loads(file.text) | {"tasks": tasks} if file.is_wrapped else tasks if file.is_list else tasks[0]
    return codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8) + rewrite(file.text, whole).encode()


def _with_news(task: Any, news: News | None, source: str) -> Any:
    return json.loads(foundry.write(JsonFile(json.dumps(task), source), None, news)) if news else task
