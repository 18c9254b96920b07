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
from aiox_delegate.text.read_input import load_json

Shape = TypeVar("Shape", bound=Struct)


class JsonFile:
    """One task object, a list of them, or such a list under `tasks`."""

    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.data = data = load_json(text, source)
        self.is_wrapped = isinstance(data, dict) and "task_id" not in data and isinstance(data.get("tasks"), list)
        self.is_list = self.is_wrapped or isinstance(data, list)
        self.objects: list[Any] = data["tasks"] if self.is_wrapped else data if self.is_list else [data]
        if not self.objects:
            raise InputError(f"{source} holds no task", "add an object with task_id, intent and instructions")
        if re.search(r"\\u[dD][89a-fA-F]", text) and re.search("[\ud800-\udfff]", json.dumps(data, ensure_ascii=False)):
            raise InputError(f"{source} has half of a \\ud800-\\udfff pair", "write the character itself")

    def start_of(self, index: int) -> int:
        start = skip_space(self.text)
        if self.is_wrapped:
            start = [member.start for member in members(self.text, start) if member.key == "tasks"][-1]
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
            name = data.get("task_id") or name
            start = next((member.start for member in members(self.text, start) if member.key == field), start)
        line = self.text.count("\n", 0, start) + 1
        hint = hint or "correct it; docs/task-formats.md lists the fields of a task"
        return InputError(f"{self.source}, line {line}: task {name}: {problem}", hint)

    def rewritten(self) -> str:
        """The text with the changes that were made to `objects`."""
        return rewrite(self.text, self.data)


def stripped(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def criteria_from(texts: list[str]) -> tuple[Criterion, ...]:
    return tuple(Criterion(f"AC{number}", text) for number, text in enumerate(filter(None, map(str.strip, texts)), 1))
