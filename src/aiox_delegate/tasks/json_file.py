"""Tasks in JSON: where each value stands in the text, and errors that name the line."""

import json
import re
from itertools import islice
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Criterion
from aiox_delegate.text.json_layout import members, rewrite, skip_space

Shape = TypeVar("Shape", bound=Struct)


class JsonFile:
    """`place` holds the keys that lead to the tasks. They are a list, or the file is one task."""

    def __init__(self, text: str, source: str, data: Any, place: tuple[str, ...]) -> None:
        self.text = text
        self.source = source
        self.data = data
        self.place = place
        tasks = data
        for name in place:
            tasks = tasks[name]
        self.is_list = isinstance(tasks, list)
        self.objects: list[Any] = tasks if self.is_list else [tasks]
        if not self.objects:
            raise InputError(f"{source} holds no task", "add one; docs/task-formats.md lists the fields of a task")
        if re.search(r"\\u[dD][89a-fA-F]", text) and re.search("[\ud800-\udfff]", json.dumps(data, ensure_ascii=False)):
            problem = f"{source} has only half of a \\ud800-\\udfff pair of escapes, which is not a character"
            raise InputError(problem, "write the character itself, or both escapes")

    def start_of(self, index: int) -> int:
        start = skip_space(self.text)
        for name in self.place:
            start = [member.start for member in members(self.text, start) if member.key == name][-1]
        return next(islice(members(self.text, start), index, None)).start if self.is_list else start

    def convert(self, index: int, shape: type[Shape]) -> Shape:
        """A field that is null counts as absent."""
        data = self.objects[index]
        stated = {name: value for name, value in data.items() if value is not None} if isinstance(data, dict) else data
        try:
            return msgspec.convert(stated, shape)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.")
            field = path.rstrip("`")
            message = f"{field + ': ' if field else ''}{problem[0].lower()}{problem[1:]}"
            raise self.error(index, re.split(r"[.\[]", field)[0], message) from error

    def error(self, index: int, field: str, problem: str, hint: str = "") -> InputError:
        data, start = self.objects[index], self.start_of(index)
        name: object = index + 1
        if isinstance(data, dict):
            name = data.get("task_id") or data.get("id") or name
            start = next((member.start for member in members(self.text, start) if member.key == field), start)
        line = self.text.count("\n", 0, start) + 1
        hint = hint or "correct it; docs/task-formats.md lists the fields of a task"
        return InputError(f"{self.source}, line {line}: task {name}: {problem}", hint)

    def require_distinct(self, field: str) -> None:
        seen = set()
        for index, data in enumerate(self.objects):
            if str(data[field]) in seen:
                raise self.error(index, field, "this id is repeated", f"give each task its own {field}")
            seen.add(str(data[field]))

    def rewritten(self) -> str:
        """The text with the changes that were made to `objects`."""
        return rewrite(self.text, self.data)


def stripped(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def criteria_from(texts: list[str]) -> tuple[Criterion, ...]:
    return tuple(Criterion(f"AC{number}", text) for number, text in enumerate(filter(None, map(str.strip, texts)), 1))
