"""Which task a note such as "Depends on: Task #003" means."""

import re
from contextlib import suppress
from pathlib import Path

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Task
from aiox_delegate.project.load_config import Project
from aiox_delegate.stories import find_story, list_tasks

Found = dict[str, tuple[Path, Task]]
_STATE_FOLDERS = ("pending", "blocked", *list_tasks.FINISHED_FOLDERS)


def has_exact_ids(task: Task) -> bool:
    """In the other formats, a dependency is a person's note."""
    return task.format in ("foundry", "pipeline-task") or task.is_in_plan


class Names:
    """A note may give a task's id, its file's name, or only the number with which that name starts."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self.aliases: dict[str, list[str]] = {}
        for name, (path, task) in found.items():
            stem = name if task.format == "foundry" or task.is_in_plan else path.stem
            number = re.match(r"(?i)(?:(?:story|task)[ _-]?)?[a-z]{0,3}\d+(?:[.-]\d+)*", stem)
            for alias in {_plain(name), _plain(stem), _plain(number[0] if number else stem)}:
                self.aliases.setdefault(alias, []).append(name)

    def resolve(self, reference: str, asker: Task) -> str | None:
        if reference in self.found:
            return reference
        if has_exact_ids(asker):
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
        name = self._own_file(file).resolve(reference, asker) if has_exact_ids(asker) else None
        if name:
            return self._own_file(file).found[name]
        near = self._beside(file.parent)
        if name := near.resolve(reference, asker):
            return near.found[name]
        with suppress(InputError):
            path = find_story.locate(reference, self.project)
            return path, list_tasks.as_filed(path, find_story.pick(path, reference))
        return None

    def _own_file(self, file: Path) -> Names:
        if file not in self._in_file:
            self._in_file[file] = Names({task.id or file.stem: (file, task) for task in find_story.read(file)})
        return self._in_file[file]

    def _beside(self, folder: Path) -> Names:
        """Task files move between folders such as `pending/` and `completed/` as their state changes."""
        if folder not in self._in_folder:
            home = folder.parent if folder.name.lower() in _STATE_FOLDERS else folder
            files: list[Path] = []
            for place in (".", *_STATE_FOLDERS):
                files += list_tasks.task_files_in(home / place)
            found: Found = {}
            for file in files:
                with suppress(InputError):
                    found |= {task.id or file.stem: (file.resolve(), task) for task in list_tasks.tasks_in(file)}
            self._in_folder[folder] = Names(found)
        return self._in_folder[folder]
