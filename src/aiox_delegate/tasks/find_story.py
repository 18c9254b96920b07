"""Finding stories and tasks by path or id, and the ones that they depend on."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, choose_from, some
from aiox_delegate.model.task import Task
from aiox_delegate.project.load_config import Project
from aiox_delegate.system.read_input import read_bytes
from aiox_delegate.tasks import formats
from aiox_delegate.tasks.formats import UnknownFormatError

_OTHER_FOLDERS = (".ai/tasks", ".agent/tasks", "_bmad-output/implementation-artifacts", "backlog/tasks", ".planning")
_ID_PREFIX = r"^(?:story|phase|task)[ -]"

FINISHED_FOLDERS = ("completed", "done")
_NO_TASK = r"(?i)readme|index|.*[.-]schema|(.*[._-])?template"

Listed = dict[Path, Sequence[Task]]

Found = dict[str, tuple[Path, Task]]
_STATE_FOLDERS = ("pending", "blocked", *FINISHED_FOLDERS)


# Finding the user's story or task by its path or its id.


def read(path: Path, *, any_text: bool = False) -> tuple[Task, ...]:
    return formats.read(read_bytes(path), str(path), path.resolve().parent, any_text=any_text)


def file_of(path: Path, task_id: str | None) -> Path:
    """A plan may be named by its folder."""
    if not path.is_dir():
        return path
    plan = _plan_in(path)
    files = list(plan) or formats.plan_files_in(path)[:1]
    if len(files) == 1:
        return files[0]
    run_all = f"run all that it holds: aiox-delegate batch {shlex.quote(str(path))}"
    if not files:
        raise InputError(f"{path} is a folder, and has no tasks.md or other plan", f"name one file, or {run_all}")
    by_id = {task.id or "": file for file, tasks in plan.items() for task in tasks}
    if task_id not in by_id:
        raise InputError(f"{path} holds {len(by_id)} tasks", f"pick one with --story-id ({some(by_id)}), or {run_all}")
    return by_id[task_id]


def pick(path: Path, task_id: str | None, *, any_text: bool = False) -> Task:
    found = read(path, any_text=any_text)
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
    if formats.of(found[0]).is_plan:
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


# The tasks in files and folders.


def tasks_at(paths: Sequence[Path], *, any_text: bool = False) -> Listed:
    """A file that is named must be readable. One that is only met in a folder may well be something else."""
    found: Listed = {}
    for path in paths:
        if path.is_dir():
            listed = _under(path.resolve())
            if any_text and not any(listed.values()):
                listed = {file: read(file) for file in listed if file.suffix.lower() == ".md"}
            found |= listed
    for path in paths:
        if not path.is_dir():
            found[path.resolve()] = read(path.resolve(), any_text=any_text)
    if not any(found.values()):
        problem = f"there is no task in {', '.join(map(str, paths))}"
        raise InputError(problem, "name story or task files, or folders of them")
    return found


def _under(folder: Path) -> Listed:
    """The other files in a plan's folder are its design documents. An `archive` holds plans that are over."""
    if plan := _plan_in(folder):
        return plan
    found: Listed = {file.resolve(): _tasks_in(file) for file in _task_files_in(folder)}
    for inner in sorted(folder.iterdir()):
        if inner.is_dir() and not inner.is_symlink():
            found |= _without_old_plans(inner, _under(inner))
    return found


def _plan_in(folder: Path) -> Listed:
    """The tasks, if this is the folder of one plan. Where it holds a plan in two forms, the first counts."""
    found: Listed = {}
    for file in formats.plan_files_in(folder):
        tasks = _tasks_in(file)
        patterns = formats.of(tasks[0]).plan_files if tasks else ()
        if any(map(file.match, patterns)):
            found[file.resolve()] = tasks
        if file.name in patterns:  # The plan is this one file.
            break
    return found


def _without_old_plans(folder: Path, found: Listed) -> Listed:
    if folder.name != "archive":
        return found
    return {file: tasks for file, tasks in found.items() if not any(formats.of(task).is_plan for task in tasks)}


def _task_files_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*")) if _may_hold_tasks(file)]


def _may_hold_tasks(file: Path) -> bool:
    is_text = file.suffix.lower() in (".md", ".markdown", ".json") or re.fullmatch(r"task_\w+\.txt", file.name)
    return bool(is_text) and file.is_file() and not re.fullmatch(_NO_TASK, file.stem)


def _tasks_in(file: Path) -> list[Task]:
    data = read_bytes(file)
    if not data.strip() or _is_other_json(file, data):
        return []
    try:
        found = read(file)
    except UnknownFormatError:
        return []
    return [_as_filed(file, task) for task in found if formats.of(task) is not formats.PROMPT or task.criteria]


def _is_other_json(file: Path, data: bytes) -> bool:
    if file.suffix.lower() != ".json":
        return False
    text = data.replace(b"\0", b"")  # A task in UTF-16 gets its error, and is not passed over.
    for row in formats.FORMATS:
        if file.name in row.plan_files or (row.json_sign and re.search(row.json_sign, text)):
            return False
    return True


def _as_filed(file: Path, task: Task) -> Task:
    """Other tools move a finished task to a folder of its own, and leave its status as it was."""
    if file.parent.name.lower() in FINISHED_FOLDERS and task.state != "finished":
        return replace(task, state="finished", status=f"in {file.parent.name}/")
    return task


# Which task a note such as "Depends on: Task #003" means.


class Names:
    """A note may give a task's id, its file's name, or only the number with which that name starts."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self.aliases: dict[str, list[str]] = {}
        for name, (path, task) in found.items():
            stem = name if formats.of(task).has_exact_ids else path.stem
            number = re.match(r"(?i)(?:(?:story|task)[ _-]?)?[a-z]{0,3}\d+(?:[.-]\d+)*", stem)
            for alias in {_plain(name), _plain(stem), _plain(number[0] if number else stem)}:
                self.aliases.setdefault(alias, []).append(name)

    def resolve(self, reference: str, asker: Task) -> str | None:
        if reference in self.found:
            return reference
        if formats.of(asker).has_exact_ids:
            return None
        meant = self.aliases.get(_plain(reference), [])
        if len(meant) > 1:
            raise InputError(f"{reference} may mean {meant[0]} or {meant[1]}", "write the whole id or file name")
        return meant[0] if meant else None

    def could_name(self, reference: str) -> bool:
        """`OAuth2` and `S3` are prose, unless the ids of these tasks begin that way."""
        letters = _plain(reference).rstrip("0123456789.")
        is_word = letters.isalpha() and letters != _plain(reference)
        return not is_word or any(alias.rstrip("0123456789.") == letters for alias in self.aliases)


def _plain(reference: str) -> str:
    bare = re.sub(r"^(?:(?:story|task)[ _-]?)?#?0*(?=.)|\.md$", "", reference.casefold())
    return re.sub(r"(?<=\d)-(?=\d)", ".", bare)


class Surroundings:
    """Finds a task in the asker's own file, then beside that file, then anywhere under the project's story folders."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._in_file: dict[Path, Names] = {}
        self._in_folder: dict[Path, Names] = {}

    def find(self, reference: str, asker: Task, file: Path) -> tuple[Path, Task] | None:
        name = self._own_file(file).resolve(reference, asker) if formats.of(asker).has_exact_ids else None
        if name:
            return self._own_file(file).found[name]
        near = self._beside(file.parent)
        if name := near.resolve(reference, asker):
            return near.found[name]
        with suppress(InputError):
            path = locate(reference, self.project)
            return path, _as_filed(path, pick(path, reference))
        return None

    def _own_file(self, file: Path) -> Names:
        if file not in self._in_file:
            self._in_file[file] = Names({task.id or file.stem: (file, task) for task in read(file)})
        return self._in_file[file]

    def _beside(self, folder: Path) -> Names:
        """Task files move between folders such as `pending/` and `completed/` as their state changes."""
        if folder not in self._in_folder:
            home = folder.parent if folder.name.lower() in _STATE_FOLDERS else folder
            files: list[Path] = []
            for place in (".", *_STATE_FOLDERS):
                files += _task_files_in(home / place)
            found: Found = {}
            for file in files:
                with suppress(InputError):
                    found |= {task.id or file.stem: (file.resolve(), task) for task in _tasks_in(file)}
            self._in_folder[folder] = Names(found)
        return self._in_folder[folder]
