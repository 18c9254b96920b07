"""Which of the JSON formats a file is in."""

from typing import Any

from aiox_delegate.model.task import Format
from aiox_delegate.tasks.file_text import unknown_format
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.tasks.plan_folder import PlanFolder
from aiox_delegate.text.read_input import load_json

_FOUNDRY_FIELDS = {"task_id", "instructions", "intent"}


def parse(text: str, source: str, folder: PlanFolder) -> tuple[Format, JsonFile]:
    """A file of Foundry's format may hold pipeline records too."""
    data = load_json(text, source)
    is_wrapped = isinstance(data, dict) and "task_id" not in data and isinstance(data.get("tasks"), list)
    tasks = data["tasks"] if is_wrapped else data
    if _is_foundry(tasks):
        return "foundry", JsonFile(text, source, data, ("tasks",) if is_wrapped else ())
    from aiox_delegate.tasks.readers import ralph, task_master

    if place := task_master.place_of_tasks(data, folder):
        return "task-master", JsonFile(text, source, data, place)
    if place := ralph.place_of_tasks(data):
        return "ralph", JsonFile(text, source, data, place)
    raise unknown_format(source)


def _is_foundry(tasks: Any) -> bool:
    objects = tasks if isinstance(tasks, list) else [tasks]
    return not objects or any(isinstance(task, dict) and _FOUNDRY_FIELDS & task.keys() for task in objects)
