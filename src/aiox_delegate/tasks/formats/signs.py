"""Telling a story, an AIDF task and an AIOX task definition apart. None has a sign that is its alone."""

from functools import lru_cache
from typing import Literal

from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.fields import Field, title_of, value_of
from aiox_delegate.tasks.markdown.vocabulary import words
from aiox_delegate.tasks.task_file import TaskFile


def is_story(file: TaskFile) -> bool:
    return _likeliest(file) == "story"


def is_aidf_task(file: TaskFile) -> bool:
    return _likeliest(file) == "aidf"


def is_task_definition(file: TaskFile) -> bool:
    return _likeliest(file) == "definition"


@lru_cache(1)
def _likeliest(file: TaskFile) -> Literal["story", "definition", "aidf"] | None:
    """The formats share many signs, so the surest signs are tried first."""
    signs = _Signs(file.doc, file.fields)
    if "atomic layer" in signs.fields:
        return "definition"
    if signs.is_titled_as_story():
        return "story"
    if signs.defines_a_task():
        return "definition"
    if signs.has_parts_of_aidf_task():
        return "aidf"
    if signs.has_task_id_and_no_story():
        return "definition"
    if signs.has_parts_of_story():
        return "story"
    if signs.describes_a_procedure():
        return "definition"
    if signs.mentions_a_story():
        return "story"
    return None


class _Signs:
    """What a file's title, headings and fields suggest about its format."""

    def __init__(self, doc: Document, fields: list[Field]) -> None:
        title = title_of(doc)
        self.title_words = words(title.title[:200]) if title else []
        self.first_word = self.title_words[0] if self.title_words else ""
        self.headings = {section.role for number, section in doc.sections.items() if number in doc.headings}
        self.fields = {field.name for field in fields}
        self.task_field = value_of(fields, "task") or ""
        self.has_criteria = bool(doc.find("criteria", "done"))
        self.has_scope = bool(doc.find("allowed") or self.headings & {"scope", "files"})

    def is_titled_as_story(self) -> bool:
        has_substance = self.has_criteria or len(self.headings) > 1 or "status" in self.fields
        return self.first_word in ("story", "historia") and has_substance

    def defines_a_task(self) -> bool:
        """An AIOX task definition names itself like a function: `task: createStory()`."""
        return "definition" in self.headings or self.task_field.endswith(")")

    def has_parts_of_aidf_task(self) -> bool:
        is_titled_as_task = self.first_word == "task"
        lists_paths = bool(self.headings & {"allowed", "forbidden"})
        parts = (is_titled_as_task, "goal" in self.headings, lists_paths, "done" in self.headings)
        may_be_a_story = not is_titled_as_task and self.headings & {"story", "dev record", "criteria"}
        return sum(parts) >= 3 and not may_be_a_story

    def has_task_id_and_no_story(self) -> bool:
        return "task id" in self.fields and not self.headings & {"story", "tasks", "dev record"}

    def has_parts_of_story(self) -> bool:
        parts = self.headings & {"story", "dev record", "file list", "status"} or self.fields & {"status", "story id"}
        return self.has_criteria and bool(parts)

    def describes_a_procedure(self) -> bool:
        if self.has_scope or not self.headings & {"steps", "inputs"}:
            return False
        names_an_agent = self.fields & {"agent", "responsavel"}
        return bool("task" in self.title_words or self.headings & {"goal", "metadata"} or names_an_agent)

    def mentions_a_story(self) -> bool:
        return self.has_criteria and bool("story" in self.title_words or self.fields & {"id", "story", "epic"})
