"""The checks of a Python project, called the way that its own automation calls them."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.process import python_environments
from aiox_delegate.project.dependency_names import pyproject as python_dependencies
from aiox_delegate.project.manifest_files import Table, load_toml, table
from aiox_delegate.project.toolchains import automation
from aiox_delegate.project.toolchains.proposal import Proposal, only_checks, up_to_root
from aiox_delegate.text.read_input import read_text

_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini", "Pipfile")
_SETTINGS = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "pytest": ("pytest.ini", "conftest.py", "tests/conftest.py"),
}
_TEST_FILES = ("test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py", "[!.]*/tests/test_*.py")
_LINTERS = {"ruff": "lint", "flake8": "lint", "mypy": "typecheck", "pyright": "typecheck"}


def proposals(project: Path) -> Iterator[Proposal]:
    if not any((project / name).is_file() for name in _MARKS):
        return
    path = project / "pyproject.toml"
    text = read_text(path) if path.is_file() else ""
    tools = table(load_toml(text, str(path)), "tool")
    automated = automation.commands(project)
    configured = _configured_tools(project, tools, text)
    for tool, kind in _LINTERS.items():
        # Settings alone may serve an editor. They count only in a project that shows no automation at all.
        if _calls(tool, automated) or (tool in configured and not automated):
            yield _in_environment(project, tools, kind, _linter_command(project, tools, tool, automated))
    command = _test_command(project, configured, automated)
    if command:
        yield _in_environment(project, tools, "test", command)


def _configured_tools(project: Path, tools: Table, pyproject: str) -> set[str]:
    """The tools that have settings or are dependencies. A plug-in of pytest stands for pytest."""
    configured = set(tools)
    configured.update(re.sub(r"^pytest-.*", "pytest", each.name) for each in python_dependencies(pyproject, ""))
    for tool, files in _SETTINGS.items():
        if any((project / name).is_file() for name in files):
            configured.add(tool)
    return configured


def _calls(tool: str, automated: list[str]) -> list[str]:
    """The arguments of each call of this tool. Installing it is no call."""
    call = re.compile(rf"(?:^|[\s/]){tool}(?: (.*)|$)")
    found = (call.search(line) for line in automated if not re.search(r"\b(?:install|add)\b", line))
    return [each[1] or "" for each in found if each]


def _linter_command(project: Path, tools: Table, tool: str, automated: list[str]) -> str:
    for arguments in _calls(tool, automated):
        is_plain = re.fullmatch(r"[\w\s.,=/*-]+", arguments) and (tool != "ruff" or arguments.startswith("check "))
        if is_plain and only_checks(f"{tool} {arguments}") and not table(tools, tool).get("fix"):
            return f"{tool} {arguments}"
    return _default_linter_command(project, tools, tool)


def _default_linter_command(project: Path, tools: Table, tool: str) -> str:
    if tool == "ruff":
        return "ruff check --no-fix ." if table(tools, "ruff").get("fix") else "ruff check ."
    if tool != "mypy" or table(tools, "mypy").keys() & {"files", "packages", "modules"}:
        return tool
    return "mypy src" if (project / "src").is_dir() else "mypy ."


def _test_command(project: Path, configured: set[str], automated: list[str]) -> str | None:
    if "pytest" in configured or _calls("pytest", automated):
        return "pytest"
    if (project / "manage.py").is_file():
        return "python manage.py test"
    if _calls("unittest", automated):
        return "python -m unittest"
    has_tests = any(any(project.glob(pattern)) for pattern in _TEST_FILES)
    return "pytest" if has_tests else None


def _local_environment(project: Path) -> Path | None:
    for folder in up_to_root(project):
        for name in (".venv", "venv"):
            if (folder / name / "bin").is_dir():
                return folder / name
    return None


def _in_environment(project: Path, tools: Table, kind: str, command: str) -> Proposal:
    program = command.split()[0]
    local = _local_environment(project)
    environment = local or python_environments.keyed_by(project.resolve(), os.environ)
    manager = _manager(project, tools)
    if environment is None:  # A manager would make one, which needs the network.
        is_there = shutil.which(program) and (manager is None or "VIRTUAL_ENV" in os.environ)
        return Proposal(kind, command, None if is_there else program)
    lacks = None if (environment / "bin" / program).exists() else program
    if manager and (local is None or shutil.which(manager)):
        return Proposal(kind, f"{manager} run {command}", lacks)
    folder = os.path.relpath(environment, project.resolve())
    return Proposal(kind, f"{shlex.quote(folder)}/bin/{command}", lacks)


def _manager(project: Path, tools: Table) -> str | None:
    if any((folder / "uv.lock").exists() for folder in up_to_root(project)):
        return "uv"
    if (project / "poetry.lock").exists() or "poetry" in tools:
        return "poetry"
    return "pipenv" if (project / "Pipfile").exists() else None
