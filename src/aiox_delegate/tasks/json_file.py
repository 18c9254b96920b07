"""Tasks in JSON: where each value stands in the text, and errors that name the line."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Criterion

Shape = TypeVar("Shape", bound=Struct)

_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"[ \t\r\n\ufeff]*+")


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
            raise InputError(f"{source} holds no task", "add one; docs/tasks.md lists the fields of a task")
        if re.search(r"\\u[dD][89a-fA-F]", text) and re.search("[\ud800-\udfff]", json.dumps(data, ensure_ascii=False)):
            problem = f"{source} has only half of a \\ud800-\\udfff pair of escapes, which is not a character"
            raise InputError(problem, "write the character itself, or both escapes")

    def start_of(self, index: int) -> int:
        start = _skip_space(self.text)
        for name in self.place:
            start = [member.start for member in _members(self.text, start) if member.key == name][-1]
        return next(islice(_members(self.text, start), index, None)).start if self.is_list else start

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
            name = data.get("task_id") or data.get("number") or data.get("id") or name
            start = next((member.start for member in _members(self.text, start) if member.key == field), start)
        line = self.text.count("\n", 0, start) + 1
        hint = hint or "correct it; docs/tasks.md lists the fields of a task"
        return InputError(f"{self.source}, line {line}: task {name}: {problem}", hint)

    def entries(self, shape: type[Shape], id_field: str) -> list[Shape]:
        """Every task in this shape. No two may have the same id."""
        found = [self.convert(index, shape) for index in range(len(self.objects))]
        self.require_distinct(id_field)
        return found

    def require_distinct(self, field: str) -> None:
        seen = set()
        for index, data in enumerate(self.objects):
            if str(data[field]) in seen:
                raise self.error(index, field, "this id is repeated", f"give each task its own {field}")
            seen.add(str(data[field]))

    def rewritten(self) -> str:
        """The text with the changes that were made to `objects`."""
        return rewrite_json(self.text, self.data)


def stripped(texts: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def criteria_from(texts: list[str]) -> tuple[Criterion, ...]:
    return tuple(Criterion(f"AC{number}", text) for number, text in enumerate(filter(None, map(str.strip, texts)), 1))


# Changing a JSON file's data and leaving the rest of its text as it was.


class JsonMember(NamedTuple):
    """An array's element or an object's field. Its spacing and any name stand between `lead` and `start`."""

    key: str | int
    value: Any
    lead: int
    start: int
    end: int


def _skip_space(text: str, position: int = 0) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _members(text: str, start: int) -> Iterator[JsonMember]:
    """The members of the object or array that opens at `start`, in valid JSON."""
    lead, index = start + 1, 0
    while text[position := _skip_space(text, lead)] not in "]}":
        key: str | int = index
        if text[start] == "{":
            key, position = _decode(text, position)
            position = _skip_space(text, text.index(":", position) + 1)
        value, end = _decode(text, position)
        yield JsonMember(key, value, lead, position, end)
        lead, index = _skip_space(text, end), index + 1
        lead += text[lead] == ","


def rewrite_json(text: str, data: Any, start: int = 0) -> str:
    """`text` with `data` for the value at `start`. What stays keeps its characters; what is new follows the layout."""
    start = _skip_space(text, start)
    old, end = _decode(text, start)
    return text[:start] + _changed(text, start, end, old, data) + text[end:]


def _changed(text: str, start: int, end: int, old: Any, new: Any) -> str:
    if old == new:
        return text[start:end]
    if isinstance(old, dict) and new and new == dict(list(old.items())[:-1]):
        *_, last_kept, removed = _members(text, start)
        return text[start : last_kept.end] + text[removed.end : end]
    inline = "\n" not in text[start:end]
    if not _extends(old, new):
        return _fresh(text, start, new, inline=inline and bool(old))
    parts, done = [], start
    for member in _members(text, start):
        # Of a repeated key, only the last value is the data.
        wanted = new[member.key] if member.value == old[member.key] else member.value
        parts += [text[done : member.start], _changed(text, member.start, member.end, member.value, wanted)]
        done = member.end
    # A new member is spaced like the last one.
    gap = text[member.lead : _skip_space(text, member.lead)]
    if not gap and member.lead == start + 1:  # The only member has no comma before it, which would show the spacing.
        gap = " "
    colon = text[member.lead : member.start].rpartition('"')[2]
    for label, value in _added_members(old, new, colon):
        parts += [",", gap, label, _fresh(text, member.start, value, inline=inline)]
    return "".join(parts) + text[done:end]


def _added_members(old: Any, new: Any, colon: str) -> list[tuple[str, Any]]:
    """Each added value, and the text that goes before it: its key in an object, and nothing in an array."""
    if isinstance(new, dict):
        return [(json.dumps(key) + colon, value) for key, value in new.items() if key not in old]
    return [("", value) for value in new[len(old) :]]


def _indent_of(text: str) -> str | None:
    """One level of the document's indentation, or None if the document is a single line."""
    indented = re.search(r"\n([ \t]++)\S", text)
    if indented:
        return indented[1]
    return "" if "\n" in text.strip() else None


def _fresh(text: str, beside: int, value: Any, *, inline: bool) -> str:
    """A new value, indented like the line that holds the position `beside`."""
    indent = None if inline else _indent_of(text)
    escaped = text.removeprefix("\ufeff").isascii() and "\\u" in text
    line = text[text.rfind("\n", 0, beside) + 1 : beside]
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    newline = "\r\n" if "\r\n" in text else "\n"
    written = json.dumps(value, indent=indent, ensure_ascii=escaped)
    return written.replace("\n", newline + margin)


def _extends(old: Any, new: Any) -> bool:
    """Whether `new` has a place for every member of `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return bool(old) and old.keys() <= new.keys()
    return isinstance(old, list) and isinstance(new, list) and 0 < len(old) <= len(new)
