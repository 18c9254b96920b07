"""The commands that a project runs by itself: in CI, in hooks and in its task runners."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.project.toolchains.proposal import only_checks, text_of, up_to_root
from aiox_delegate.system.read_input import load_toml, toml_table

_CI_FILES = """.github/workflows/*.y*ml .github/actions/*/action.y*ml .gitlab-ci.yml .circleci/config.yml
azure-pipelines.yml .travis.yml bitbucket-pipelines.yml .woodpecker.y*ml tox.ini noxfile.py""".split()
_OTHER_FILES = "[Jj]ustfile [Mm]akefile Taskfile.y*ml scripts/lint* scripts/test* scripts/check*".split()
_TASK_RUNNERS = ("tox", "hatch", "poe", "pdm", "taskipy", "pixi")
_COMMAND_KEYS = ("commands", "scripts", "tasks")
# What the task runners put into a command, and what it stands for in a plain call.
_PLACEHOLDERS = {
    r"\{(?:posargs|args):([^{}]*)\}": r"\1",
    r"""\{(?:posargs|args)\}|\*session\.posargs|"?\$\{?@\}?"?|\{\{ ?\.CLI_ARGS ?\}\}| \[\]$""": "",
    r"\{env_?python\}": "python",
    r"\{env_?bin_?dir\}/": "",
    r"\{tox_?(?:inidir|root)\}|\$\{\{ ?github\.workspace ?\}\}": ".",
    r" --basetemp[= ]\S+": "",
}
_PLAIN = r"""(?>(?:[\w .,=/*:@+%-]|'[^']*'|"[^"$`\\{]*")*)"""
# Such a call runs only some of the tests, or runs them for another purpose.
_PARTIAL = (
    r"e2e|(?<!not )integration|bench|fuzz|update|\.py::| -(?:k|p|run|tags|list)\b(?! no:)"
    r"|-m ['\"]?(?!not |pytest|coverage|django|unittest)\w"
    r"|(?<!node) --(?:doc|lib|bins?|test|package|target|release|no-run|no-default-features|ignored|collect-only|co"
    r"|shard|splits|version|help)\b(?!-)"
)
_PATH = r"(?<!\S)(?!-)[\w.-]+/[\w./*-]*(?!\S)"
_MOST_SPELLINGS = 2


class Automation:
    """Roughly one command a line, from a folder and those above it in its repository."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.in_ci = [*self._read(_CI_FILES), *self._in_pyproject()]
        self.enforced = [*self.in_ci, *self._hooks()]
        self.commands = [*self.enforced, *self._read(_OTHER_FILES)]

    def _read(self, patterns: list[str]) -> Iterator[str]:
        for folder in up_to_root(self.project):
            for pattern in patterns:
                for file in filter(Path.is_file, sorted(folder.glob(pattern), key=_tests_first)):
                    yield from _lines(text_of(file))

    def _hooks(self) -> Iterator[str]:
        for folder in up_to_root(self.project):
            hooks = folder / ".pre-commit-config.yaml"
            if hooks.is_file():
                yield from re.findall(r"(?m)^\s*-\s*id:\s*['\"]?(\w+)(?:-check)?['\"]?\s*$", text_of(hooks))

    def _in_pyproject(self) -> Iterator[str]:
        pyproject = self.project / "pyproject.toml"
        if pyproject.is_file():
            tools = toml_table(load_toml(text_of(pyproject), str(pyproject)), "tool")
            yield from _lines(str(toml_table(tools, "tox").get("legacy_tox_ini", "")))
            for runner in _TASK_RUNNERS:
                yield from _in_table(tools.get(runner), is_command=False)

    def recipes_in_ci(self, runners: str) -> set[str]:
        """The words that follow a call of one of these programs, such as `test` in `make lint test`."""
        calls = (re.search(rf"\b(?:{runners}) (.*)", line) for line in self.in_ci)
        return {word for call in calls if call for word in call[1].split()}

    def spellings(self, call: str, usual: list[str]) -> list[str]:
        """CI's own plain calls that start like the pattern `call`, and then the `usual` ones.

        CI may share the tests out among its jobs. A call that names a folder comes first only if there is no other.
        """
        pattern = re.compile(rf"(?:\w+=\S+ )*(?:{call})(?!\S)")
        plain = [
            line for line in self.in_ci if pattern.match(line) and re.fullmatch(_PLAIN, line) and only_checks(line)
        ]
        fitting = [line for line in plain if not re.search(_PARTIAL, line) and self._has_its_paths(line)]
        whole = [line for line in fitting if not _named_parts(line)]
        is_shared_out = len({_named_parts(line) for line in fitting}) > 1
        own = list(dict.fromkeys(whole if whole or is_shared_out else fitting))
        return list(dict.fromkeys([*own[:_MOST_SPELLINGS], *usual]))

    def _has_its_paths(self, line: str) -> bool:
        """Otherwise it runs in another folder."""
        return all((self.project / path).exists() for path in _named_parts(line))

    def value_of(self, variable: str) -> str | None:
        found = (
            re.fullmatch(rf"""(?:export |set_?env ?= ?)?{variable} ?[:=] ?["']?([\w./:]+)["']?""", line)
            for line in self.in_ci
        )
        return next((each[1] for each in found if each), None)


def _tests_first(file: Path) -> tuple[bool, Path]:
    return re.match(r"tests?\b|ci\b", file.name) is None, file


def _named_parts(line: str) -> tuple[str, ...]:
    return tuple(path for path in re.findall(_PATH, line) if path not in ("./...", "./", "tests/", "test/"))


def _lines(text: str) -> Iterator[str]:
    """Titles and lists of dependencies name tools without calling them."""
    in_dependencies = False
    for line in text.replace("\\\n", " ").splitlines():
        if line[:1].strip():
            in_dependencies = line.startswith("deps")
        command = " ".join(line[:2000].partition(" #")[0].split()).lstrip("@")
        if command.startswith("session.run("):  # Nox lists a command's words.
            command = re.sub(r"""session\.run\(|["',)]""", "", command)
        if command and not in_dependencies and not re.match(r"#|(?:- )?name:|[\w-]+:$|\[", command):
            yield from (_as_typed(part) for part in command.split("&&"))


def _as_typed(line: str) -> str:
    command = re.sub(r"^(?:- )?(?:(?:run|script|command|cmd): |commands ?= ?)?", "", line.strip())
    command = re.sub(r"""^(["'])([^"']*)\1$""", r"\2", command)
    for placeholder, value in _PLACEHOLDERS.items():
        command = re.sub(placeholder, value, command)
    return " ".join(command.split())


def _in_table(value: object, *, is_command: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _in_table(inner, is_command=is_command or key in _COMMAND_KEYS)
    elif isinstance(value, list):
        for inner in value:  # Tox gives each command as a list of its words.
            is_words = is_command and isinstance(inner, list)
            yield from _lines(_joined(inner)) if is_words else _in_table(inner, is_command=is_command)
    elif isinstance(value, str) and is_command:
        yield from _lines(value)


def _joined(words: list[object]) -> str:
    """A table among the words stands for the caller's arguments, and may give a default."""
    flat = []
    for word in words:
        if isinstance(word, str):
            flat.append(word)
        else:
            flat += toml_table(word).get("default") or ()
    return " ".join(shlex.quote(word) if " " in word else word for word in map(str, flat))
