"""Finding a batch's tasks in files and folders, and what each waits for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.task import Task
from aiox_delegate.project.load_config import Project
from aiox_delegate.stories import find_story
from aiox_delegate.text.read_input import read_bytes

Found = dict[str, tuple[Path, Task]]
_FINISHED_FOLDERS = ("completed", "done")
_STATE_FOLDERS = ("pending", "blocked", *_FINISHED_FOLDERS)
_EXACT_IDS = ("foundry", "pipeline-task")  # In other formats, a dependency is a person's note.


def gather(paths: Sequence[Path]) -> Found:
    found: Found = {}
    files = {file: None for path in paths if path.is_dir() for file in _task_files(path.resolve(), "**/*")}
    named = {path.resolve(): None for path in paths if not path.is_dir()}
    for path in files | named:
        for task in find_story.read(path) if path in named else _tasks_in(path):
            name = task.id or path.stem
            if name in found:
                problem = f"the id {name} is in both {found[name][0]} and {path}"
                raise InputError(problem, "give each task an id of its own")
            found[name] = (path, task)
    if not found:
        raise InputError(f"no task in {', '.join(map(str, paths))}", "name story or task files, or folders of them")
    return found


def _task_files(folder: Path, pattern: str) -> Iterator[Path]:
    for file in sorted(folder.glob(pattern)):
        is_aside = re.fullmatch(r"(?i)(readme|index|.*[.-]schema|(.*[._-])?template)", file.stem)
        if file.suffix.lower() in (".md", ".markdown", ".json") and file.is_file() and not is_aside:
            yield file.resolve()


def _tasks_in(file: Path) -> Iterator[Task]:
    """A file that was only met in a folder may well be something else."""
    data = read_bytes(file)
    if data.strip() and (file.suffix.lower() != ".json" or b"task_id" in data.replace(b"\0", b"")):
        yield from (_as_filed(file, task) for task in find_story.read(file) if task.format != "prompt" or task.criteria)


def _as_filed(file: Path, task: Task) -> Task:
    """Other tools move a finished task to a folder of its own, and leave its status as it was."""
    is_filed = file.parent.name.lower() in _FINISHED_FOLDERS and task.state != "finished"
    return replace(task, state="finished", status=f"in {file.parent.name}/") if is_filed else task


class _Names:
    """A note such as "Task #003" means the file whose name starts with that number."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self.aliases: dict[str, list[str]] = {}
        for name, (path, task) in found.items():
            stem = name if task.format == "foundry" else path.stem
            number = re.match(r"(?i)(?:(?:story|task)[ _-]?)?[a-z]{0,3}\d+(?:[.-]\d+)*", stem)
            for alias in {_plain(name), _plain(stem), _plain(number[0] if number else stem)}:
                self.aliases.setdefault(alias, []).append(name)

    def resolve(self, reference: str, asker: Task) -> str | None:
        if reference in self.found or asker.format in _EXACT_IDS:
            return reference if reference in self.found else None
        meant = self.aliases.get(_plain(reference), [])
        if len(meant) > 1:
            raise InputError(f"{reference} may mean {meant[0]} or {meant[1]}", "write the whole id or file name")
        return next(iter(meant), None)


def _plain(reference: str) -> str:
    bare = re.sub(r"^(?:(?:story|task)[ _-]?)?#?0*(?=.)|\.md$", "", reference.casefold())
    return re.sub(r"(?<=\d)-(?=\d)", ".", bare)


def needs(found: Found, project: Project) -> tuple[dict[str, tuple[str, ...]], dict[str, list[str]]]:
    """For each task that is still to do, those of the batch that it waits for, and warnings about its notes."""
    names, neighbours = _Names(found), cache(_neighbours)
    waits: dict[str, dict[str, None]] = {name: {} for name, (_, task) in found.items() if task.state != "finished"}
    doubts: dict[str, list[str]] = {}
    for name in waits:
        path, task = found[name]
        for reference in task.depends_on:
            if other := names.resolve(reference, task):
                waits[name][other] = None
            elif outside := _outside(reference, task, neighbours(path.parent), project):
                if outside[1].state != "finished":
                    problem = f"task {name} depends on {reference}, which is neither finished nor in the batch"
                    raise InputError(problem, f"add {outside[0]} to the batch, or finish it first")
            elif task.format in _EXACT_IDS or _looks_like_an_id(reference, names):
                hint = f"add it to the batch, drop the dependency, or {choose_from(reference, list(found)[:50])}"
                raise InputError(f"task {name} depends on {reference}, which is not in the batch", hint)
            else:
                doubts.setdefault(name, []).append(f"task {name} depends on {reference}, which names no task")
        for other in (names.resolve(reference, task) for reference in task.blocks):
            waits.get(other or "", {})[name] = None
    return {name: tuple(other for other in others if other in waits) for name, others in waits.items()}, doubts


def _neighbours(folder: Path) -> _Names:
    """The tasks beside a file, and in the folders that such files move to as their state changes."""
    home = folder.parent if folder.name.lower() in _STATE_FOLDERS else folder
    found: Found = {}
    for file in (file for place in (".", *_STATE_FOLDERS) for file in _task_files(home / place, "*")):
        with suppress(InputError):
            found |= {task.id or file.stem: (file, task) for task in _tasks_in(file)}
    return _Names(found)


def _outside(reference: str, asker: Task, near: _Names, project: Project) -> tuple[Path, Task] | None:
    if name := near.resolve(reference, asker):
        return near.found[name]
    with suppress(InputError):
        path = find_story.locate(reference, project)
        return path, _as_filed(path, find_story.pick(path, reference))
    return None


def _looks_like_an_id(reference: str, names: _Names) -> bool:
    """`OAuth2` and `S3` are prose, unless the batch's own ids begin that way."""
    letters = _plain(reference).rstrip("0123456789.")
    is_word = letters.isalpha() and letters != _plain(reference)
    return not is_word or any(alias.rstrip("0123456789.") == letters for alias in names.aliases)
