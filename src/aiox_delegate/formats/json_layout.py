"""Changing a JSON file's data and leaving the rest of its text as it was."""

import json
import re
from collections.abc import Iterator
from typing import Any

_BLANK = " \t\r\n"


def rewrite(text: str, data: Any) -> str:
    """`text` with `data` for its value. Values that stay keep their characters; new ones follow the file's layout."""
    start = _skip(text, 0, _BLANK + "\ufeff")
    old, end = json.JSONDecoder().raw_decode(text, start)
    indented = re.search(r"\n([ \t]+)\S", text)
    indent = indented[1] if indented else "" if "\n" in text[start:end] else None
    layout = _Layout(text, indent, "\r\n" if "\r\n" in text else "\n")
    return text[:start] + layout.changed(start, end, old, data, 0) + text[end:]


class _Layout:
    def __init__(self, text: str, indent: str | None, newline: str) -> None:
        self.text = text
        self.indent = indent
        self.newline = newline
        self.escaped = text.removeprefix("\ufeff").isascii() and "\\u" in text

    def changed(self, start: int, end: int, old: Any, new: Any, depth: int) -> str:
        if old == new:
            return self.text[start:end]
        if not _extends(old, new):
            return self.fresh(new, depth, inline=bool(old) and "\n" not in self.text[start:end])
        parts, done = [], start
        for key, value, value_start, value_end in self.members(start):
            # Of a repeated key, only the last value is the data.
            wanted = new[key] if value == old[key] else value
            parts += [self.text[done:value_start], self.changed(value_start, value_end, value, wanted, depth + 1)]
            done = value_end
        inline = "\n" not in self.text[start:end]
        gap = ", " if inline else f",{self.line(depth + 1)}"
        for key in [key for key in new if key not in old] if isinstance(new, dict) else range(len(old), len(new)):
            label = f"{json.dumps(key)}: " if isinstance(new, dict) else ""
            parts += [gap, label, self.fresh(new[key], depth + 1, inline=inline)]
        return "".join(parts) + self.text[done:end]

    def members(self, start: int) -> Iterator[tuple[str | int, Any, int, int]]:
        """Key or index, value and span of each member of the object or array that opens at `start`."""
        decode = json.JSONDecoder().raw_decode
        position, index = start + 1, 0
        while self.text[position := _skip(self.text, position, _BLANK + ",")] not in "]}":
            key: str | int = index
            if self.text[start] == "{":
                key, position = decode(self.text, position)
                position = _skip(self.text, position, _BLANK + ":")
            value, end = decode(self.text, position)
            yield key, value, position, end
            position, index = end, index + 1

    def fresh(self, value: Any, depth: int, *, inline: bool) -> str:
        written = json.dumps(value, indent=None if inline else self.indent, ensure_ascii=self.escaped)
        return written.replace("\n", self.line(depth))

    def line(self, depth: int) -> str:
        return self.newline + (self.indent or "") * depth


def _extends(old: Any, new: Any) -> bool:
    """Whether `new` has a place for every member of `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return bool(old) and old.keys() <= new.keys()
    return isinstance(old, list) and isinstance(new, list) and 0 < len(old) <= len(new)


def _skip(text: str, position: int, characters: str) -> int:
    while text[position] in characters:
        position += 1
    return position
