"""The commands that a project runs by itself: in CI, in hooks and in its task runners."""

import re
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.project.manifest_files import load_toml, table
from aiox_delegate.project.toolchains.proposal import up_to_root
from aiox_delegate.text.read_input import read_bytes

_FILES = """.github/workflows/*.y*ml .gitlab-ci.yml .circleci/config.yml azure-pipelines.yml .travis.yml tox.ini
noxfile.py [Jj]ustfile [Mm]akefile Taskfile.y*ml scripts/lint* scripts/test* scripts/check*""".split()
_TASK_RUNNERS = ("tox", "hatch", "poe", "pdm", "taskipy", "pixi")
_COMMAND_KEYS = ("commands", "scripts", "tasks")


def commands(project: Path) -> list[str]:
    """Roughly one command a line. It serves to see which tools are called, and with which arguments."""
    found: list[str] = []
    for folder in up_to_root(project):
        for pattern in _FILES:
            for file in filter(Path.is_file, sorted(folder.glob(pattern))):
                found += _lines(_text(file))
        hooks = folder / ".pre-commit-config.yaml"
        if hooks.is_file():
            found += re.findall(r"(?m)^\s*-\s*id:\s*['\"]?(\w+)(?:-check)?['\"]?\s*$", _text(hooks))
    pyproject = project / "pyproject.toml"
    if pyproject.is_file():
        tools = table(load_toml(_text(pyproject), str(pyproject)), "tool")
        found += _lines(str(table(tools, "tox").get("legacy_tox_ini", "")))
        for runner in _TASK_RUNNERS:
            found += _in_table(tools.get(runner), is_command=False)
    return found


def _text(file: Path) -> str:
    return read_bytes(file).decode("utf-8-sig", "replace")


def _lines(text: str) -> Iterator[str]:
    """Titles and lists of dependencies name tools without calling them."""
    in_dependencies = False
    for line in text.replace("\\\n", " ").splitlines():
        if line[:1].strip():
            in_dependencies = line.startswith("deps")
        command = line.partition(" #")[0].strip().lstrip("@")
        if command.startswith("session.run("):  # Nox lists a command's words.
            command = re.sub(r"""session\.run\(|["',)]""", "", command)
        if command and not in_dependencies and not re.match(r"#|(?:- )?name:|[\w-]+:$|\[", command):
            yield from (part.strip() for part in command.split("&&"))


def _in_table(value: object, *, is_command: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _in_table(inner, is_command=is_command or key in _COMMAND_KEYS)
    elif isinstance(value, list):
        for inner in value:  # Tox gives each command as a list of its words.
            is_words = is_command and isinstance(inner, list)
            yield from [" ".join(map(str, inner))] if is_words else _in_table(inner, is_command=is_command)
    elif isinstance(value, str) and is_command:
        yield from _lines(value)
