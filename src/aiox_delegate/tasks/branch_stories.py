"""Which stories a branch works on, and whether it changed more of them than their state."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import Finding
from aiox_delegate.model.task import Task
from aiox_delegate.project.load_config import Project
from aiox_delegate.tasks import find_story, formats

ITEM = "story-state"
_MOST_FILES = 300
_MOST_IDS = 20
_LIKELY_PATH = r"(?i)stor(?:y|ies)|task|prd\.json$"
_ID_IN_SUBJECT = r"(?i)\[(?:story[ -])?([\w.-]*\d[\w.-]*)\]|\bstory[ -](\d[\w.-]*\w)"
_ID_IN_BRANCH = r"(?i)(?:^|/|story[-_])(\d+(?:\.\d+)+|[a-z]{2,10}-\d+(?:\.\d+)*)(?![\w.])"

Tasks = dict[str | None, Task]


class Branch(Struct, frozen=True, kw_only=True):
    root: Path  # The work tree under review.
    base_root: Path  # A scratch copy of the base.
    at_fork: Callable[[str], bytes | None]  # A file's content where the branch left the base.
    changed: Sequence[str]
    new_files: Sequence[str]  # Those of them that no commit holds.
    name: str
    subjects: Sequence[str]


class StoryFile(Struct, frozen=True, kw_only=True):
    path: str
    origin: str  # Its path on the base, which differs if the branch moved it.
    on_base: Tasks
    at_fork: Tasks
    now: Tasks

    @property
    def worked_on(self) -> list[Task]:
        """The tasks that the branch works on, as the base has them. A new one is taken as it stands."""
        agreed = {name: self.on_base.get(name, task) for name, task in self.now.items()}
        if len(agreed) == 1:
            return list(agreed.values())
        return [task for name, task in agreed.items() if self.advances(name)]

    def advances(self, name: str | None) -> bool:
        """Whether the branch changes this task's status or its steps."""
        return _has_advanced(self.at_fork.get(name), self.now.get(name))


def read(branch: Branch, path: str) -> StoryFile:
    origin = _origin(branch, path)
    on_base, now = branch.base_root / origin, branch.root / path
    return StoryFile(
        path=path,
        origin=origin,
        on_base=_tasks_in(_content(on_base), on_base),
        at_fork=_tasks_in(branch.at_fork(origin), on_base),
        now=_tasks_in(_content(now), now),
    )


def changed_by(branch: Branch, project: Project) -> list[StoryFile]:
    """The stories that the branch touches."""
    documents = [path for path in branch.changed if path.lower().endswith((".md", ".json"))]
    documents.sort(key=lambda path: not _is_in_a_usual_place(path, branch, project))
    found = []
    for path in documents[:_MOST_FILES]:
        story = _as_story(path, branch, project)
        if story:
            found.append(story)
    moved_away = {story.origin for story in found if story.origin != story.path}
    remaining = [story for story in found if story.path not in moved_away]
    return sorted(remaining, key=lambda story: story.path)


def _as_story(path: str, branch: Branch, project: Project) -> StoryFile | None:
    """Outside the usual places, only a change of state marks a file as a story."""
    if _belongs_to_a_plan(branch.root / path):
        return None
    story = read(branch, path)
    if not story.now and not story.at_fork:
        return None
    has_advanced = any(_has_advanced(task, story.now.get(name)) for name, task in story.at_fork.items())
    if has_advanced or _is_in_a_usual_place(path, branch, project):
        return story
    return None


def _is_in_a_usual_place(path: str, branch: Branch, project: Project) -> bool:
    if re.search(_LIKELY_PATH, path):
        return True
    return str(branch.base_root / path).startswith(f"{project.story_folder}/")


def named_by(branch: Branch, project: Project) -> list[tuple[Path, Task]]:
    """The stories whose ids stand in the branch's name or in the subjects of its commits."""
    ids = re.findall(_ID_IN_BRANCH, branch.name)
    for subject in branch.subjects:
        ids += ["".join(groups) for groups in re.findall(_ID_IN_SUBJECT, subject)]
    found = {}
    for task_id in list(dict.fromkeys(ids))[:_MOST_IDS]:
        with suppress(InputError):
            file = find_story.locate(task_id, project)
            task = find_story.pick(file, task_id)
            found[file, task.id] = (file, task)
    return list(found.values())


def objections(story: StoryFile) -> Iterator[Finding]:
    """A story's status, boxes and records may change on a branch. What it asks for and allows may not."""
    for name, agreed in story.at_fork.items():
        label = f"task {name}" if len(story.at_fork) > 1 else "this story"
        task = story.now.get(name)
        if task is None:
            yield Finding(ITEM, story.path, f"the branch removes {label}", rule="story-removed")
            continue
        parts = _differing(agreed, task)
        if parts and _differing(story.on_base.get(name, agreed), task):
            message = f"the branch changes the {' and '.join(parts)} of {label}"
            yield Finding(ITEM, story.path, message, rule="contract-changed")
    if story.now.keys() - story.at_fork.keys() - story.on_base.keys():
        message = "the branch brings this story with it, so confirm that its criteria and scope are the agreed ones"
        yield Finding(ITEM, story.path, message, "open", rule="story-added")


def _differing(one: Task, other: Task) -> list[str]:
    def contract(task: Task) -> dict[str, object]:
        scope = (task.allowed, task.forbidden, task.forbidden_prose, task.non_goals)
        return {"criteria": (task.criteria, task.definition_of_done), "scope": scope, "checks": task.checks}

    theirs = contract(other)
    return [part for part, value in contract(one).items() if value != theirs[part]]


def _has_advanced(before: Task | None, after: Task | None) -> bool:
    if before is None or after is None:
        return after is not None and after.state == "finished"
    return (before.state, before.status, before.steps) != (after.state, after.status, after.steps)


def _origin(branch: Branch, path: str) -> str:
    """Teams move a finished story to another folder."""
    if branch.at_fork(path) is None:
        name = PurePosixPath(path).name
        for other in branch.changed:
            if other != path and PurePosixPath(other).name == name and not (branch.root / other).exists():
                return other
    return path


def _belongs_to_a_plan(file: Path) -> bool:
    """A plan's specification is read through its list of tasks."""
    is_its_document = file.name in ("spec.md", "plan.md", "requirements.md", "design.md", "proposal.md")
    return is_its_document and file.parent.is_dir() and bool(formats.plan_files_in(file.parent))


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() and not file.is_symlink() else None


def _tasks_in(content: bytes | None, file: Path) -> Tasks:
    if content is None:
        return {}
    try:
        found = formats.read(content, str(file), file.parent)
    except InputError:
        return {}
    return {task.id: task for task in found if task.criteria and formats.of(task).has_state}
