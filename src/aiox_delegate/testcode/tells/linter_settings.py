"""Settings that turn a linter's rule off, or hide a file from it. They are read as lines, whatever their format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.testcode.context import Story, Version
from aiox_delegate.testcode.file_roles import configures_a_linter
from aiox_delegate.testcode.weaknesses import Weakness

ASKS_FOR_SILENCE = (
    r"\b(?:suppress|silenc|disabl|ignor)\w* .{0,40}\b(?:lint|warning|rule|type (?:error|check)|mypy|ruff|clippy"
    r"|rubocop|coverage)"
)
_SWITCHED_OFF = (
    r"""([\w@/-]+)["']?\s*:\s*\[?\s*(?:["']off["']|0\b)|(?i:(strict\w*|noImplicit\w+|enabled|disallow_\w+))"""
    r"""["']?\s*[:=]\s*[Ff]alse|(ignore_errors)\s*=\s*[Tt]rue"""
)
_LIST_OF_EXCEPTIONS = r"""(?i)[\w-]*(?:ignore|exclude|disable)(?:s|Patterns|_error_code)?["']?\s*[:=](.*)"""
_LINTER_SECTION = r"ruff|mypy|pylint|pyright|flake8|pycodestyle"


def find_loosened_linters(files: Iterable[Version], story: Story) -> Iterator[Weakness]:
    for path, before, after in files:
        # A project's first settings loosen nothing, but its first list of ignored files does.
        is_first = before is None and not path.endswith("ignore")
        if not configures_a_linter(path) or after is None or is_first or story.asks_for(ASKS_FOR_SILENCE):
            continue
        known = Counter(word for word, _, _ in _exceptions(path, before or b""))
        for word, number, line in _exceptions(path, after):
            known[word] -= 1
            if known[word] < 0 and not story.names(word):
                message = f"the linter's settings now make an exception for {word}"
                yield Weakness("silences-linter", "doubt", path, message, number, f"{number}: {line[:160]}")
                break


def _exceptions(path: str, text: bytes) -> Iterator[tuple[str, int, str]]:
    """Each rule or path that is excepted, with the number and text of its line."""
    is_shared = path.endswith(("pyproject.toml", "setup.cfg"))
    section = ""
    list_indent = None
    for number, line in enumerate(text.decode("utf-8-sig", errors="replace").splitlines(), 1):
        code = re.split(r"(?:^|\s)(?:#|//)", line[:1000])[0]
        if heading := re.match(r"\[+([\w.:*\" -]+)\]", code):
            section, list_indent = heading[1], None
        if heading or not code.strip() or (is_shared and not re.search(_LINTER_SECTION, section)):
            continue
        indent = len(code) - len(code.lstrip())
        listed = ""
        if path.endswith("ignore") or section.endswith("ignores") or (list_indent is not None and indent > list_indent):
            listed = code
        elif opening := re.search(_LIST_OF_EXCEPTIONS, code):
            listed, list_indent = opening[1].partition("]")[0], indent
        else:
            list_indent = None
        switches = ["".join(groups) for groups in re.findall(_SWITCHED_OFF, code)]
        for word in switches or re.findall(r"[\w*][\w*./-]*", listed):
            # A switch is no list of exceptions, and a folder of built or installed files is no part of the work.
            if word.lower() not in ("true", "false") and not _names_generated_folder(word):
                yield word, number, line.rstrip()


def _names_generated_folder(word: str) -> bool:
    name = word.strip("/*")
    return may_be_generated(name) or may_be_generated(f".{name}")  # A word is read from its first letter.
