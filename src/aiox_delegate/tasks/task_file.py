"""A file that may hold tasks, as every format is given it: its text, its folder, and its content once parsed."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Literal

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import News
from aiox_delegate.model.text import uncoloured
from aiox_delegate.system.read_input import MAX_DEPTH, decode, load_json, read_text
from aiox_delegate.system.read_yaml import load_yaml
from aiox_delegate.tasks.json_file import JsonFile
from aiox_delegate.tasks.markdown.document import Document, parsed
from aiox_delegate.tasks.markdown.fields import Field, header_fields

Syntax = Literal["markdown", "json", "json lines"]
NewsById = Mapping[str | None, News]

_ANCHOR = r"(?m)(?:^|[:,\[-] ?)&\w++\s++[\[{\w-]"
_TOO_DEEP = rf"(?:[\[{{][^\[\]{{}}]{{0,20}}+){{{MAX_DEPTH}}}"
_JSON_LINES_OPENING = r'\s*+\{ ?"[^\r\n]*\}\s*[\r\n]\{ ?"'
# Markdown may start with a bracket too, but not in these ways.
_JSON_OPENING = r'\s*+(?:\{\s*+["}]|\[\s*+(?:[{\]"]|\[\s*+[\[{\]]))'


class PlanFolder:
    """With no path, as for a file that was read from git, the folder holds nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path

    @property
    def name(self) -> str:
        return self.path.name if self.path else ""

    def is_under(self, name: str) -> bool:
        return self.path is not None and name in self.path.parts[-4:-1]

    def has(self, name: str) -> bool:
        return self.path is not None and os.path.exists(f"{self.path}/{name}")

    def files(self, *patterns: str) -> tuple[str, ...]:
        if self.path is None:
            return ()
        found = []
        for pattern in patterns:
            found += sorted(self.path.glob(pattern))
        return tuple(file.relative_to(self.path).as_posix() for file in found if file.is_file())

    def text(self, name: str) -> str:
        if self.path is None or not (self.path / name).is_file():
            return ""
        return uncoloured(read_text(self.path / name))


class TaskFile:
    """`source` names the file in messages. JSON is read through `data`, and markdown through `doc` and `fields`."""

    def __init__(self, content: bytes, source: str, folder: Path | None) -> None:
        self.text = _text_of(content, source)
        self.source = source
        self.name = PurePath(source).name
        self.folder = PlanFolder(folder)
        self.syntax = _syntax_of(self.text, self.name.lower())
        self.is_json = self.syntax != "markdown"

    @cached_property
    def data(self) -> Any:
        return load_json(self.text, self.source)

    def json_at(self, place: tuple[str, ...] | None) -> JsonFile:
        """`place` holds the keys that lead to the tasks."""
        return JsonFile(self.text, self.source, self.data, place or ())

    @cached_property
    def doc(self) -> Document:
        doc = parsed(self.text)
        _require_modest_front_matter(doc, self.source)
        return doc

    @cached_property
    def fields(self) -> list[Field]:
        return header_fields(self.doc)

    def has_line(self, opening: str) -> bool:
        """Whether a line outside code starts with this pattern."""
        lines = zip(self.doc.lines, self.doc.kinds, strict=True)
        return any(re.match(opening, line) for line, kind in lines if kind != "code")


def only(news: NewsById) -> News:
    """The news for a file that holds one task."""
    return next(iter(news.values()))


def _syntax_of(text: str, name: str) -> Syntax:
    if name.endswith((".jsonl", ".ndjson")) or re.match(_JSON_LINES_OPENING, text):
        return "json lines"
    return "json" if name.endswith(".json") or re.match(_JSON_OPENING, text) else "markdown"


def _require_modest_front_matter(doc: Document, source: str) -> None:
    """Only anchors and brackets can take YAML past its limits."""
    front_matter = "\n" * doc.front_matter.start + doc.text(doc.front_matter)
    has_anchor = "&" in front_matter and re.search(_ANCHOR, front_matter)
    nests_deeply = len(front_matter) > MAX_DEPTH * 2 and re.search(_TOO_DEEP, front_matter)
    if has_anchor or nests_deeply:
        load_yaml(front_matter, source, typed=False)


def _text_of(data: bytes, source: str) -> str:
    text = decode(data, source)
    if not text.strip():
        raise InputError(f"{source} is empty", "write a story or task in it; aiox-delegate new prints a skeleton")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line}: a NUL byte, where text was expected", "save the file as UTF-8")
    return text
