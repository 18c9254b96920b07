"""Finding the user's story or task by its path or its id."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from aiox_delegate import tasks
from aiox_delegate.model.errors import InputError, choose_from, some
from aiox_delegate.model.task import Task
from aiox_delegate.project.load_config import Project
from aiox_delegate.tasks.plan_folder import task_file_of
from aiox_delegate.text.read_input import read_bytes

_OTHER_FOLDERS = (".ai/tasks", ".agent/tasks", "_bmad-output/implementation-artifacts", "backlog/tasks")
_ID_PREFIX = r"^(?:story|phase|task)[ -]"


def read(path: Path) -> tuple[Task, ...]:
    return tasks.read(read_bytes(path), str(path), path.resolve().parent)


def file_of(path: Path) -> Path:
    """A plan may be named by its folder."""
    if not path.is_dir():
        return path
    file = task_file_of(path)
    if file is None:
        hint = f"name one file, or run all that it holds: aiox-delegate batch {shlex.quote(str(path))}"
        raise InputError(f"{path} is a folder, and has no tasks.md, tasks.json or prd.json", hint)
    return file


def pick(path: Path, task_id: str | None) -> Task:
    found = read(path)
    ids = [task.id or "" for task in found]
    if task_id is None and len(found) > 1:
        hint = f"pick one with --story-id ({some(ids)}), or run them all: aiox-delegate batch {path}"
        raise InputError(f"{path} holds {len(found)} tasks", hint)
    if task_id in ids:
        return found[ids.index(task_id)]
    for task in found:
        if task_id is None or task.id is None or _same_id(task.id, task_id):
            return task
    raise InputError(f"{path} holds no task {task_id}", _hint_for_unknown_id(task_id or "", found))


def _hint_for_unknown_id(task_id: str, found: tuple[Task, ...]) -> str:
    # A plan's steps and user stories have numbers of their own, which are easily taken for ids.
    if found[0].is_in_plan:
        titled = [f"{task.id} ({task.title})" for task in found]
        return f"use the id of one of these: {some(titled, 20)}"
    return choose_from(task_id, [task.id or "" for task in found[:50]])


def _same_id(one: str, other: str) -> bool:
    return re.sub(_ID_PREFIX, "", one.casefold()) == re.sub(_ID_PREFIX, "", other.casefold())


def locate(task_id: str, project: Project) -> Path:
    files = _files(project)
    spelled = "[.-]".join(map(re.escape, re.split("[.-]", task_id)))
    in_name = re.compile(rf"(?<![\d.]){spelled}(?!\w|\.\d)", re.IGNORECASE)
    named = [path for path in files if in_name.search(path.name)]
    found = list(_holding(task_id, named, by_name=True))
    if not found:
        needle = task_id.casefold().encode(errors="replace")
        found = list(_holding(task_id, [path for path in files if needle in read_bytes(path).lower()], by_name=False))
    if len(found) == 1:
        return found[0]
    problem = f"{len(found)} stories have the id {task_id}: {some(map(str, found))}" if found else None
    raise InputError(problem or f"there is no story {task_id} under {project.story_folder}", "name the file with -s")


def _holding(task_id: str, paths: list[Path], *, by_name: bool) -> Iterator[Path]:
    for path in paths:
        try:
            found = read(path)
        except InputError:
            continue
        if any(_same_id(task.id, task_id) if task.id else by_name and task.criteria for task in found):
            yield path


def blocked_files(project: Project, further: Iterable[Path]) -> list[Path]:
    """Task files that say so themselves, whichever tool blocked them."""
    found = []
    for path in dict.fromkeys((*_files(project), *further)):
        with suppress(InputError):
            if b"blocked" in read_bytes(path).lower() and any(task.state == "blocked" for task in read(path)):
                found.append(path.resolve())
    return found


def _files(project: Project) -> list[Path]:
    folders = [project.story_folder, *(project.folder / name for name in _OTHER_FOLDERS)]
    files: list[Path] = []
    for folder in folders:
        files += folder.rglob("*.md")
        files += folder.rglob("*.json")
    return sorted(files)
