"""Changing a JSON file's data and leaving the rest of its text as it was."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"[ \t\r\n\ufeff]*+")


class Member(NamedTuple):
    """An array's element or an object's field. Its spacing and any name stand between `lead` and `start`."""

    key: str | int
    value: Any
    lead: int
    start: int
    end: int


def skip_space(text: str, position: int = 0) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def members(text: str, start: int) -> Iterator[Member]:
    """The members of the object or array that opens at `start`, in valid JSON."""
    lead, index = start + 1, 0
    while text[position := skip_space(text, lead)] not in "]}":
        key: str | int = index
        if text[start] == "{":
            key, position = _decode(text, position)
            position = skip_space(text, text.index(":", position) + 1)
        value, end = _decode(text, position)
        yield Member(key, value, lead, position, end)
        lead, index = skip_space(text, end), index + 1
        lead += text[lead] == ","


def rewrite(text: str, data: Any, start: int = 0) -> str:
    """`text` with `data` for the value at `start`. What stays keeps its characters; what is new follows the layout."""
    start = skip_space(text, start)
    old, end = _decode(text, start)
    return text[:start] + _changed(text, start, end, old, data) + text[end:]


def _changed(text: str, start: int, end: int, old: Any, new: Any) -> str:
    if old == new:
        return text[start:end]
    inline = "\n" not in text[start:end]
    if not _extends(old, new):
        return _fresh(text, start, new, inline=inline and bool(old))
    parts, done = [], start
    for member in members(text, start):
        # Of a repeated key, only the last value is the data.
        wanted = new[member.key] if member.value == old[member.key] else member.value
        parts += [text[done : member.start], _changed(text, member.start, member.end, member.value, wanted)]
        done = member.end
    # A new member is spaced like the last one.
    gap = text[member.lead : skip_space(text, member.lead)]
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
