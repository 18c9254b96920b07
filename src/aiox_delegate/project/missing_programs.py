"""The programs that a check would call and that are not installed, found without running it."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from aiox_delegate.model.job import Check
from aiox_delegate.project import watch_modes

_CANNOT_START = "cannot start, because"
_OWN_TOOLS = (".venv/bin", "venv/bin", "node_modules/.bin")
_PREFIXES = frozenset("! { if then else elif while until do exec time env".split())
_BUILT_IN = frozenset(
    """: [ [[ } alias break case cd command continue done echo esac eval exit export false fi for getopts hash kill
    local printf pwd read readonly return set shift test trap true type ulimit umask unset wait""".split()
)
# After one of these, only the shell knows where a program will be looked for, or whether it will be called.
_UNFORESEEABLE = re.compile(r"PATH=|\|\||<<|\(\)|`|\$\(|(?:^|[\s;&])(?:\.|source|case|cd|if|command|type|which)\s")


def warnings(checks: Iterable[Check], root: Path) -> list[str]:
    found = []
    for check in checks:
        program = missing(check.command, [root / check.folder, root])
        if program:
            found.append(f"the check `{check.command}` {_CANNOT_START} {program} is not installed")
    return list(dict.fromkeys(found))


def renewed(earlier: Iterable[str], checks: Iterable[Check], root: Path) -> tuple[str, ...]:
    """The launch's warnings, less those about a check that was dropped or whose program has been installed since."""
    current = warnings(checks, root)
    return tuple(warning for warning in earlier if _CANNOT_START not in warning or warning in current)


def missing(command: str, folders: list[Path]) -> str | None:
    """The project's own tools count, as they do for a check. `folders` starts with the one that it runs in."""
    change, inside, rest = watch_modes.split_folder(command)
    if change:
        return missing(rest, [folders[0] / inside, *folders])
    for program in _programs(command):
        if not _is_installed(program, folders):
            return program
    script = watch_modes.script_of(command, folders[0]) if command.startswith(("npm ", "pnpm ")) else None
    if script is None or script.startswith(("npm ", "pnpm ")):  # Scripts that call each other are not followed.
        return None
    return missing(script, [*folders, *folders[0].parents])


def _is_installed(program: str, folders: list[Path]) -> bool:
    if "/" in program:  # The executor may be about to write a script of the project's, but not a tool.
        is_tool = program.startswith("/") or any(tools in program for tools in _OWN_TOOLS)
        return not is_tool or os.path.exists(folders[0] / program)
    places = os.get_exec_path()
    for folder in folders:
        places += [f"{folder}/{tools}" for tools in _OWN_TOOLS]
    return any(os.access(os.path.join(place, program), os.X_OK) for place in places)


def _programs(command: str) -> Iterator[str]:
    unforeseeable = _UNFORESEEABLE.search(command)
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return
    starts_command = not unforeseeable
    for word in words:
        if word in ("&&", ";", "|", "&", "("):
            starts_command = not unforeseeable
        elif starts_command and word not in _PREFIXES and not re.match(r"\w+=", word):
            starts_command = False
            if word not in _BUILT_IN and re.fullmatch(r"[\w./][\w./+-]*", word) and not word.isdigit():
                yield word
