"""Compiling a module's regular expressions when they are first used, and not when the module is imported.

A launch would otherwise spend a tenth of its time on patterns that it never uses, most of them PyYAML's and
markdown-it-py's. Only the commands do this. A program that imports the Python API keeps its `re` as it is.
"""

import re
import sys
from typing import Any

# A library is listed only if it treats its patterns as plain Python objects, and expects no error from them.
_PACKAGES = frozenset(
    "aiox_delegate yaml markdown_it mdurl click gettext logging platform string textwrap tokenize urllib".split()
)
_FUNCTION_FLAG = 1  # `inspect.CO_OPTIMIZED`, which the code of a module or a class lacks.
_compile = re.compile


class LazyPattern:
    """Stands in for a `re.Pattern`."""

    def __init__(self, pattern: Any, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(_compile(*self._arguments), name)
        setattr(self, name, value)  # The next use is as quick as a real pattern's.
        return value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`re.sub(pattern, ...)` and its like ask `isinstance`."""
        return re.Pattern


def install() -> None:
    re.compile = _compile_when_used


def _compile_when_used(pattern: Any, flags: int = 0) -> Any:
    caller = sys._getframe(1)
    is_in_function = caller.f_code.co_flags & _FUNCTION_FLAG
    package = caller.f_globals.get("__name__", "").partition(".")[0]
    # A function may be compiling a user's pattern to learn whether it is valid.
    if is_in_function or package not in _PACKAGES:
        return _compile(pattern, flags)
    return LazyPattern(pattern, flags)
