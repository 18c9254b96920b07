"""The tasks in files and folders."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Task
from aiox_delegate.stories import find_story
from aiox_delegate.tasks.file_text import UnknownFormatError
from aiox_delegate.tasks.plan_folder import task_file_of
from aiox_delegate.text.read_input import read_bytes

FINISHED_FOLDERS = ("completed", "done")
_NO_TASK = r"(?i)readme|index|.*[.-]schema|(.*[._-])?template"
_PLAN_LISTS = ("tasks.json", "prd.json")

Listed = dict[Path, Sequence[Task]]


def tasks_at(paths: Sequence[Path]) -> Listed:
    """A file that is named must be readable. One that is only met in a folder may well be something else."""
    found: Listed = {}
    for path in paths:
        if path.is_dir():
            found |= _under(path.resolve())
    for path in paths:
        if not path.is_dir():
            found[path.resolve()] = find_story.read(path.resolve())
    if not any(found.values()):
        problem = f"there is no task in {', '.join(map(str, paths))}"
        raise InputError(problem, "name story or task files, or folders of them")
    return found


def _under(folder: Path) -> Listed:
    """The other files in a plan's folder are its design documents. An `archive` holds plans that are over."""
    plan_file = task_file_of(folder)
    planned = tasks_in(plan_file) if plan_file else []
    if plan_file and planned and planned[0].is_in_plan:
        return {plan_file.resolve(): planned}
    found: Listed = {file.resolve(): tasks_in(file) for file in task_files_in(folder)}
    for inner in sorted(folder.iterdir()):
        if inner.is_dir() and not inner.is_symlink():
            found |= _without_old_plans(inner, _under(inner))
    return found


def _without_old_plans(folder: Path, found: Listed) -> Listed:
    if folder.name != "archive":
        return found
    return {file: tasks for file, tasks in found.items() if not any(task.is_in_plan for task in tasks)}


def task_files_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*")) if _may_hold_tasks(file)]


def _may_hold_tasks(file: Path) -> bool:
    is_text = file.suffix.lower() in (".md", ".markdown", ".json") or re.fullmatch(r"task_\w+\.txt", file.name)
    return bool(is_text) and file.is_file() and not re.fullmatch(_NO_TASK, file.stem)


def tasks_in(file: Path) -> list[Task]:
    data = read_bytes(file)
    is_other_json = file.suffix.lower() == ".json" and b"task_id" not in data.replace(b"\0", b"")
    if not data.strip() or (is_other_json and file.name not in _PLAN_LISTS):
        return []
    try:
        found = find_story.read(file)
    except UnknownFormatError:
        return []
    return [as_filed(file, task) for task in found if task.format != "prompt" or task.criteria]


def as_filed(file: Path, task: Task) -> Task:
    """Other tools move a finished task to a folder of its own, and leave its status as it was."""
    if file.parent.name.lower() in FINISHED_FOLDERS and task.state != "finished":
        return replace(task, state="finished", status=f"in {file.parent.name}/")
    return task
