"""The checks of a Python project, called the way that its own automation calls them."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.project import dependencies
from aiox_delegate.project.toolchains.automation import Automation
from aiox_delegate.project.toolchains.proposal import Proposal, in_turn, only_checks, up_to_root
from aiox_delegate.system import python_environments
from aiox_delegate.system.read_input import Table, load_toml, read_bytes, read_text, toml_table

_MARKS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
    "tox.ini",
    "Pipfile",
    "manage.py",
)
_SETTINGS = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "pytest": ("pytest.ini", "conftest.py", "tests/conftest.py"),
}
_TEST_FILES = ("test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py", "[!.]*/tests/test_*.py")
_LINTERS = {"ruff": "lint", "flake8": "lint", "mypy": "typecheck", "pyright": "typecheck"}
_FORMATTERS = ("black", "isort", "ruff format")
_MANAGED = r"(uv|poetry|pipenv|pdm) run (?:--(?:group|extra|with|python|package) (?!-)\S+ |-\S+ )*"
_INTERPRETER = r"python3?(?: -[WX] ?\S+| -[A-VYZa-ln-z]+)*"
_COVERAGE = rf"(?:{_INTERPRETER} -m )?coverage run(?: --(?:source|omit|include|rcfile) (?!-)\S+| -(?!m )\S+)*"
_TEST_CALL = (
    rf"(?:{_MANAGED})?(?:pytest|django-admin test"
    rf"|(?:{_COVERAGE}|{_INTERPRETER}) (?:-m (?:pytest|unittest|django test)|\S*manage\.py test|\S*runtests\.py))"
)
_NEEDED_VARIABLES = ("DJANGO_SETTINGS_MODULE", "PYTHONPATH")  # Without these, a suite does not even start.


def proposals(project: Path) -> Iterator[Proposal]:
    has_a_manifest = any((project / name).is_file() for name in _MARKS)
    if not (has_a_manifest or any(project.glob("tests/test_*.py"))):
        return
    path = project / "pyproject.toml"
    text = read_text(path) if path.is_file() else ""
    tools = toml_table(load_toml(text, str(path)), "tool")
    automation = Automation(project)
    # If CI or a hook runs some linters, the project does not hold itself to the others.
    enforces_some = any(_calls(tool, automation.enforced) for tool in _LINTERS)
    automated = automation.enforced if enforces_some else automation.commands
    configured = _configured_tools(project, tools, text)
    for tool, kind in _LINTERS.items():
        # Settings alone may serve an editor. They count only in a project that shows no automation at all.
        if _calls(tool, automated) or (tool in configured and not automated):
            calls = [_linter_command(project, tools, tool, automated), _default_linter_command(project, tools, tool)]
            yield from in_turn([_in_environment(project, tools, kind, tool, call) for call in calls])
    for tool in _FORMATTERS:
        calls = automation.spellings(rf"(?:{_MANAGED})?{tool}(?= .*--check)", [])
        yield from in_turn([_in_environment(project, tools, "lint", tool, call) for call in calls])
    usual = _usual_test_commands(project, configured, automation.commands)
    values = {name: automation.value_of(name) for name in _NEEDED_VARIABLES}
    variables = "".join(f"{name}={value} " for name, value in values.items() if value)
    calls = automation.spellings(_TEST_CALL, usual)
    calls = [variables + call for call in calls[:1]] + calls
    yield from in_turn([_in_environment(project, tools, "test", _runner_of(call), call) for call in calls])


def _configured_tools(project: Path, tools: Table, pyproject: str) -> set[str]:
    """The tools that have settings or are dependencies. A plug-in of pytest stands for pytest."""
    configured = set(tools)
    configured.update(re.sub(r"^pytest-.*", "pytest", each.name) for each in dependencies.pyproject(pyproject, ""))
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
        if is_plain and only_checks(f"{tool} {arguments}") and not toml_table(tools, tool).get("fix"):
            return f"{tool} {arguments}"
    return _default_linter_command(project, tools, tool)


def _default_linter_command(project: Path, tools: Table, tool: str) -> str:
    if tool == "ruff":
        return "ruff check --no-fix ." if toml_table(tools, "ruff").get("fix") else "ruff check ."
    if tool != "mypy" or toml_table(tools, "mypy").keys() & {"files", "packages", "modules"}:
        return tool
    return "mypy src" if (project / "src").is_dir() else "mypy ."


def _usual_test_commands(project: Path, configured: set[str], automated: list[str]) -> list[str]:
    """Unlike `pytest`, `python -m pytest` can import from the project's folder."""
    pytest = ["pytest", "python -m pytest"]
    django = ["python manage.py test"] if (project / "manage.py").is_file() else []
    if "pytest" in configured or _calls("pytest", automated):
        return pytest + django
    if django:
        return django
    first_test = next((file for pattern in _TEST_FILES for file in project.glob(pattern) if file.is_file()), None)
    unittest = ["python -m unittest"]
    unittest += [f"python -m unittest discover -s {name}" for name in ("tests", "test") if (project / name).is_dir()]
    if _calls("unittest", automated):
        return unittest
    if first_test is None:
        return []
    return pytest + unittest if b"TestCase" in read_bytes(first_test) else pytest


def _runner_of(call: str) -> str:
    return next(name for name in ("pytest", "unittest", "manage.py", "runtests", "django") if name in call)


def _local_environment(project: Path) -> Path | None:
    for folder in up_to_root(project):
        for name in (".venv", "venv"):
            if (folder / name / "bin").is_dir():
                return folder / name
    return None


def _in_environment(project: Path, tools: Table, kind: str, tool: str, call: str) -> Proposal:
    """The call as it runs in the environment that the project has here, which CI need not have shared."""
    start = re.match(rf"((?:\w+=\S+ )*)({_MANAGED})?", call)
    assert start
    variables, as_in_ci, command = start[1], start[2], call[start.end() :]
    local = _local_environment(project)
    environment = local or python_environments.keyed_by(project.resolve(), os.environ)
    manager = _manager(project, tools)
    if environment is None and not shutil.which("python"):
        command = re.sub(r"^python ", "python3 ", command)
    programs = [*re.findall(r"-m (pytest|coverage)\b", command), command.split()[0]]
    if environment is None:  # A manager would make one, which needs the network.
        is_usable = manager is None or "VIRTUAL_ENV" in os.environ
        missing = [program for program in programs if not (is_usable and shutil.which(program))]
        prefix = ""
    else:
        missing = [program for program in programs if not (environment / "bin" / program).exists()]
        prefix = f"{shlex.quote(os.path.relpath(environment, project.resolve()))}/bin/"
        if manager and (local is None or shutil.which(manager)):
            prefix = as_in_ci if start[3] == manager else f"{manager} run "
        if prefix == "uv run " and toml_table(tools, "uv").get(
            "conflicts"
        ):  # It would swap the group that the user chose.
            prefix += "--no-sync "
    return Proposal(kind, variables + prefix + command, tool, next(iter(missing), None))


def _manager(project: Path, tools: Table) -> str | None:
    if any((folder / "uv.lock").exists() for folder in up_to_root(project)):
        return "uv"
    if (project / "poetry.lock").exists() or "poetry" in tools:
        return "poetry"
    return "pipenv" if (project / "Pipfile").exists() else None
