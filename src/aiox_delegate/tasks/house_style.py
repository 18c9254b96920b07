"""The words and files with which a project's own tools track a story: BMAD 6's sprint, and Backlog.md's columns."""

import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.config import Dev
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, Task
from aiox_delegate.system.read_input import read_bytes, read_text
from aiox_delegate.system.read_yaml import load_yaml
from aiox_delegate.tasks.markdown.vocabulary import stage_of, state_of

_SPRINT_FILE = "sprint-status.yaml"
_BMAD_STATUSES = ("ready-for-dev", "in-progress", "drafted")
_QUICK_SPEC = rb"(?im)^#+ Tasks (?:&|and) Acceptance"


class HouseStyle(Struct, frozen=True):
    accepted_status: str
    adds_records: bool = True  # Whether its stories have a File List and a Change Log.


def style_of(story: Path | None, task: Task, dev: Dev) -> HouseStyle:
    """A status that the user has configured wins over any that is found."""
    found = _found_style(story, task) if story and story.is_file() else None
    if found is None:
        return HouseStyle(dev.accepted_status)
    is_configured = dev.accepted_status != Dev().accepted_status
    return HouseStyle(dev.accepted_status, found.adds_records) if is_configured else found


def _found_style(story: Path, task: Task) -> HouseStyle | None:
    columns = _backlog_columns(story)
    if columns:
        return HouseStyle(_column_after_work(columns), adds_records=False)
    if re.search(_QUICK_SPEC, read_bytes(story)):
        return HouseStyle("in-review", adds_records=False)
    if task.status in _BMAD_STATUSES or sprint_file(story, task):
        return HouseStyle("review")
    return None


def _backlog_columns(story: Path) -> list[str]:
    home = story.parent.parent
    if story.parent.name not in ("tasks", "drafts"):
        return []
    for path in (home / "config.yml", home / "config.yaml", home.parent / "backlog.config.yml"):
        try:
            settings = load_yaml(read_text(path), str(path), typed=False)
        except InputError:
            continue
        columns = settings.get("statuses") if isinstance(settings, dict) else None
        if isinstance(columns, list) and columns:
            return [str(column) for column in columns]
    return ["To Do", "In Progress", "Done"] if home.name in ("backlog", ".backlog") else []


def _column_after_work(columns: list[str]) -> str:
    """The review column if the board has one, and else the one for finished work."""
    for stage in ("review", "finished"):
        for column in columns:
            if stage_of(column) == stage:
                return column
    return columns[-1]


def sprint_file(story: Path, task: Task) -> Path | None:
    """The `sprint-status.yaml` that lists this story, beside it or one folder up."""
    for path in (story.parent / _SPRINT_FILE, story.parent.parent / _SPRINT_FILE):
        if path.is_file() and _sprint_entry(read_bytes(path), story, task):
            return path
    return None


def as_in_sprint(story: Path, task: Task) -> Task:
    """BMAD keeps a story's state in the sprint's file too. Where that one stops a launch, it counts."""
    path = sprint_file(story, task) if task.state in ("ready", "blocked") else None
    entry = _sprint_entry(read_bytes(path), story, task) if path else None
    word = entry[1].decode() if entry else ""
    state = state_of(word)
    if state in ("ready", "draft"):  # `drafted` only says that the story's file exists.
        return task
    # Somebody blocked it there for a reason of their own, so it is no run that `resume` could take up.
    return replace(task, status=f"{word} in {_SPRINT_FILE}", state="shelved" if state == "blocked" else state)


def with_sprint_status(sprint: bytes, story: Path, task: Task, news: Accepted) -> bytes:
    """Only the story's value changes, so the file keeps its comments. What is done stays done."""
    entry = _sprint_entry(sprint, story, task)
    if entry is None or stage_of(entry[1].decode()) == "finished":
        return sprint
    word = re.sub(r"\W+", "-", news.story_status.lower()).strip("-")
    return sprint[: entry.start(1)] + word.encode() + sprint[entry.end(1) :]


def _sprint_entry(sprint: bytes, story: Path, task: Task) -> re.Match[bytes] | None:
    """The key is the story's file name. If that was changed, the key still starts with its number, as `1-3-`."""
    keys = [re.escape(story.stem)]
    if task.id and re.fullmatch(r"\d+[.-]\d+\w?", task.id):
        keys.append(re.escape(task.id.replace(".", "-")) + r"-(?!\d+-)[\w-]+")
    for key in keys:
        pattern = rf"""(?m)^[ \t]+["']?{key}["']?:[ \t]*["']?([\w-]+)"""
        entry = re.search(pattern.encode(errors="surrogateescape"), sprint)
        if entry:
            return entry
    return None
