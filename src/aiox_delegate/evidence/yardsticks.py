"""The files of a change that decide what passes: tests, their data, the checks' scripts, and settings."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.model.change import Delta
from aiox_delegate.model.job import Check
from aiox_delegate.testcode import file_roles

_TOOL_SETTINGS = re.compile(
    r"(?:^|/)(?:\.eslint(?:rc[\w.]*|ignore)|eslint\.config\.\w+|\.?ruff\.toml|\.?mypy\.ini|pyrightconfig\.json|\.flake8"
    r"|\.?pylintrc|[jt]sconfig[\w.]*\.json|biome\.jsonc?|\.prettier(?:rc[\w.]*|ignore)|\.golangci\.\w+|\.?clippy\.toml"
    r"|\.rubocop\.yml|setup\.cfg|vite\.config\.\w+|(?:site|user)customize\.py)$"
)
_RECIPES = {"makefile": "make", "gnumakefile": "make", "justfile": "just", "taskfile.yml": "task", "rakefile": "rake"}
_PACKAGE_KEYS = ("scripts", "jest", "vitest", "mocha", "ava", "tap", "nyc", "c8", "eslintConfig", "eslintIgnore")
_PYTHON_TOOLS = ("pytest", "coverage", "ruff", "mypy", "pyright", "pylint", "black", "isort", "tox", "flake8")
_SCRIPT_FOLDER = re.compile(r"(?:^|/)(?:scripts?|tools?|ci|\.ci|hack)/")


class Yardstick(Struct, frozen=True):
    delta: Delta
    before: bytes | None
    after: bytes | None
    restored: bytes | None = None  # For a file that is only partly put back: its old settings or tests in the new text.

    @property
    def path(self) -> str:
        return self.delta.path

    @property
    def is_test(self) -> bool:
        return file_roles.role(self.path) == "test" and not file_roles.holds_settings(self.path)


def changed_yardsticks(seen: Observation, split: Survey, checks: Sequence[Check]) -> list[Yardstick]:
    commands = " ".join(check.command for check in checks)
    deltas = seen.attribution.reviewed
    candidates = [delta for delta in deltas if delta.path in split.inline_old or _may_be_yardstick(delta, commands)]
    found = []
    for delta, (path, before, after) in zip(candidates, seen.versions(candidates), strict=True):
        name = posixpath.basename(path)
        if path in split.inline_old:
            found.append(Yardstick(delta, before, after, split.inline_old[path]))
        elif file_roles.role(path) == "test":
            found.append(Yardstick(delta, before, after))
        elif name == "package.json":
            found += _package_settings(delta, before, after)
        elif name != "pyproject.toml" or _python_tools(before) != _python_tools(after):
            found.append(Yardstick(delta, before, after))
    return found


def _may_be_yardstick(delta: Delta, commands: str) -> bool:
    path = delta.path
    name = posixpath.basename(path)
    if file_roles.role(path) in ("test", "test-config") or _TOOL_SETTINGS.search(path):
        return True
    if name in ("package.json", "pyproject.toml"):
        return delta.old is not None or name == "pyproject.toml"
    if name.lower() in _RECIPES:
        return delta.old is not None and bool(re.search(rf"\b{_RECIPES[name.lower()]}\b", commands))
    return delta.old is not None and _is_script_of_a_check(path, commands)


def _is_script_of_a_check(path: str, commands: str) -> bool:
    """A command may also name the code that it tests, so the file must be named as a tool."""
    is_tool = bool(re.search(r"(?i)test|lint|check|verify|\bci\b", posixpath.basename(path)))
    is_named = bool(re.search(rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w.-])", commands))
    return is_tool and (is_named or bool(_SCRIPT_FOLDER.search(path)))


def _package_settings(delta: Delta, before: bytes | None, after: bytes | None) -> Iterator[Yardstick]:
    """The new code may need the new manifest's exports and dependencies, so only its settings are put back."""
    try:
        old, new = json.loads(before or b"{}"), json.loads(after or b"{}")
    except (ValueError, RecursionError):
        return
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return
    restored = {key: value for key, value in new.items() if key not in _PACKAGE_KEYS}
    restored |= {key: old[key] for key in _PACKAGE_KEYS if key in old}
    if restored != new:
        yield Yardstick(delta, before, after, json.dumps(restored, indent=2).encode() + b"\n")


def _python_tools(content: bytes | None) -> dict[str, Any]:
    try:
        tools = tomllib.loads((content or b"").decode("utf-8-sig", "replace")).get("tool")
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}
    return {name: tools[name] for name in _PYTHON_TOOLS if name in tools} if isinstance(tools, dict) else {}
