"""A task file's text, and whether it is JSON."""

import re

from aiox_delegate.model.errors import InputError
from aiox_delegate.text.read_input import decode

# Markdown may start with a bracket too, but not in these ways.
_JSON_OPENING = r'\s*+(?:\{\s*+["}]|\[\s*+(?:[{\]"]|\[\s*+[\[{\]]))'


def text_of(data: bytes, source: str) -> str:
    text = decode(data, source)
    if not text.strip():
        raise InputError(f"{source} is empty", "write a story or task in it; aiox-delegate new prints a skeleton")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{source}, line {line}: a NUL byte, where text was expected", "save the file as UTF-8")
    return text


class UnknownFormatError(InputError):
    """A file holds data, and none that a reader knows."""


def unknown_format(source: str) -> UnknownFormatError:
    hint = "use a story, an AIDF or Foundry task, or a spec-kit, Kiro, OpenSpec, Task Master or Ralph plan"
    return UnknownFormatError(f"{source} is not in a format that aiox-delegate reads", hint)


def is_json(text: str, source: str) -> bool:
    return source.lower().endswith(".json") or bool(re.match(_JSON_OPENING, text))
