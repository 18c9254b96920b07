"""Tasks in JSON: where each value stands in the text, and errors that name the line."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from aiox_delegate.formats.text import load_json
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Criterion

Shape = TypeVar("Shape", bound=Struct)
_SPACE = re.compile(r"[ \t\r\n]*+")
_DECODER = json.JSONDecoder()


class Member(Struct, frozen=True):
    """An array's element or an object's field. The name, if any, stands between `lead` and `start`."""

    name: str | None
    lead: int
    start: int
    end: int


class JsonFile:
    """One task object, a list of them, or such a list under `tasks`."""

    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        data = load_json(text, source)
        self.is_wrapped = isinstance(data, dict) and "task_id" not in data and isinstance(data.get("tasks"), list)
        self.is_list = self.is_wrapped or isinstance(data, list)
        self.objects: list[Any] = data["tasks"] if self.is_wrapped else data if self.is_list else [data]
        if not self.objects:
            raise InputError(f"{source} holds no task", "add an object with task_id, intent and instructions")
        if re.search(r"(?i)\\ud[89a-f]", text) and re.search("[\ud800-\udfff]", json.dumps(data, ensure_ascii=False)):
            raise InputError(f"{source} has half of a \\ud800-\\udfff pair", "write the character itself")

    def members(self, start: int) -> Iterator[Member]:
        text, lead = self.text, start + 1
        while text[position := self._skip(lead)] not in "]}":
            name = None
            if text[start] == "{":
                name, position = _DECODER.raw_decode(text, position)
                position = self._skip(self._skip(position) + 1)
            end = _DECODER.raw_decode(text, position)[1]
            yield Member(name, lead, position, end)
            lead = self._skip(end)
            lead += text[lead] == ","

    def start_of(self, index: int) -> int:
        start = self._skip(0)
        if self.is_wrapped:
            start = [member.start for member in self.members(start) if member.name == "tasks"][-1]
        return next(islice(self.members(start), index, None)).start if self.is_list else start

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
            start = next((member.start for member in self.members(start) if member.name == field), start)
        line = self.text.count("\n", 0, start) + 1
        hint = hint or "correct it; docs/task-formats.md lists the fields of a task"
        return InputError(f"{self.source}, line {line}: task {name}: {problem}", hint)

    def with_field(self, index: int, name: str, value: str) -> str:
        """The text with one field set. A new field goes last, spaced like the one before it."""
        text, members = self.text, list(self.members(self.start_of(index)))
        if self.objects[index].get(name) == value:
            return text
        if own := [member for member in members if member.name == name]:
            return text[: own[-1].start] + json.dumps(value) + text[own[-1].end :]
        last = members[-1]
        before = text[last.lead : last.start]
        spaced = before[: before.index('"')] + json.dumps(name) + before[before.rindex('"') + 1 :]
        return f"{text[: last.end]},{spaced}{json.dumps(value)}{text[last.end :]}"

    def _skip(self, position: int) -> int:
        space = _SPACE.match(self.text, position)
        return space.end() if space else position


def stripped(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def criteria_from(texts: list[str]) -> tuple[Criterion, ...]:
    return tuple(Criterion(f"AC{number}", text) for number, text in enumerate(filter(None, map(str.strip, texts)), 1))
