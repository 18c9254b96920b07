"""Setting the status of tasks in a Foundry file."""

from collections.abc import Mapping

from aiox_delegate.model.task import Accepted, Blocked, News, Resumed
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.tasks.readers.foundry import Entry

_STATUSES = {Accepted: "completed", Blocked: "blocked", Resumed: "in_progress"}


def write(file: JsonFile, news: Mapping[str | None, News]) -> str:
    for index, task in enumerate(file.objects):
        task_id = file.convert(index, Entry).task_id
        if task_id in news:
            task["status"] = _STATUSES[type(news[task_id])]
    return file.rewritten()
