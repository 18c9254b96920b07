"""One reader of tests for each language. Each fits `outline.Language`, and is imported when a file needs it."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from aiox_delegate.testcode.outline import Language


def load(name: str) -> "Language":
    return cast("Language", import_module(f"{__name__}.{name}"))
