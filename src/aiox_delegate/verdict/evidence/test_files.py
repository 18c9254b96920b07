"""The files of a change that decide what passes: tests, their data, the checks' scripts, and settings."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from msgspec import Struct

from aiox_delegate.model.change import Delta
from aiox_delegate.model.job import Check
from aiox_delegate.model.untracked import declares_dependencies
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.gathered import SplitChange
from aiox_delegate.verdict.syntax import file_roles

_TOOL_SETTINGS = (
    r"(?:^|/)(?:\.eslint(?:rc[\w.]*|ignore)|eslint\.config\.\w+|\.?ruff\.toml|\.?mypy\.ini|pyrightconfig\.json|\.flake8"
    r"|\.?pylintrc|[jt]sconfig[\w.]*\.json|biome\.jsonc?|\.prettier(?:rc[\w.]*|ignore)|\.golangci\.\w+|\.?clippy\.toml"
    r"|\.rubocop\.yml|setup\.cfg|vite\.config\.\w+|(?:site|user)customize\.py)$"
)
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
# Each program with the files that it reads by itself, and the endings of those that such a file may include.
_RECIPES = {
    "make": (("GNUmakefile", "makefile", "Makefile"), (".mk", ".mak", ".make")),
    "just": (("justfile", "Justfile", ".justfile"), (".just",)),
    "task": (("Taskfile.yml", "Taskfile.yaml", "taskfile.yml"), ()),
    "rake": (("Rakefile", "rakefile"), (".rake",)),
}
_INCLUDES = ("include", "-include", "sinclude", "import", "source", ".", "taskfile")
_COMPARERS = ("diff", "cmp", "comm", "colordiff", "sha1sum", "sha256sum", "shasum", "md5sum")
_GOLDEN = r"(?i)expect|golden|snapshot|baseline|approved|\.(?:out|ok|want)$"
_MOST_SCRIPTS = 50
_PACKAGE_KEYS = ("scripts", "jest", "vitest", "mocha", "ava", "tap", "nyc", "c8", "eslintConfig", "eslintIgnore")
_PYTHON_TOOLS = ("pytest", "coverage", "ruff", "mypy", "pyright", "pylint", "black", "isort", "tox", "flake8")
_SCRIPT_FOLDER = re.compile(r"(?:^|/)(?:scripts?|tools?|ci|\.ci|hack)/")


class TestingFile(Struct, frozen=True):
    delta: Delta
    before: bytes | None
    after: bytes | None
    restored: bytes | None = None  # For a file that is only partly put back: its old settings or tests in the new text.

    @property
    def path(self) -> str:
        return self.delta.path

    @property
    def new_text(self) -> str:
        return (self.after or b"").decode(errors="replace")

    @property
    def is_test(self) -> bool:
        return file_roles.role(self.path) == "test" and not file_roles.holds_settings(self.path)


class _Commands:
    """What the checks run: their own commands, and those of the recipes and scripts that they reach at the baseline."""

    def __init__(self, seen: Observation, checks: Sequence[Check]) -> None:
        self._seen = seen
        self._changed = [delta.path for delta in seen.attribution.reviewed if delta.old]
        self.words: set[str] = set()
        self.scripts: set[str] = set()
        self.golden: set[str] = set()
        self._tried: set[tuple[str, ...]] = set()
        for check in checks:
            self._read(check.command, check.folder, is_the_check=True)

    def _read(self, text: str, folder: str, *, is_the_check: bool = False) -> None:
        for command in re.split(r"\n|&&|\|\||;", text.replace("\\\n", " ").replace("$(MAKE)", "make")):
            words = _words(command)
            self.words.update(words)
            self.golden.update(self._compared_files(words, is_the_check=is_the_check))
            if words[:1] == ["cd"]:
                folder = posixpath.join(folder, words[-1])
            for program in _RECIPES.keys() & words:
                places = [place for option, place in pairwise(words) if option in ("-C", "--directory")]
                self._follow(posixpath.join(folder, *places), _RECIPES[program][0])
            if not set(words).isdisjoint(_PACKAGE_MANAGERS):
                self._follow(folder, ("package.json",))
            for script in _scripts_run_by(words, is_piped=bool(re.search(r"\||(?<!2)> *(?!/dev/null|[ &])", command))):
                self._follow(folder, (script,))

    def _follow(self, folder: str, names: tuple[str, ...]) -> None:
        """Reads the first of these files that the baseline has."""
        paths = tuple(posixpath.normpath(posixpath.join(folder, name)) for name in names)
        if paths in self._tried or len(self._tried) >= _MOST_SCRIPTS or paths[0].startswith(("/", "..")):
            return
        self._tried.add(paths)
        for path in paths:
            entry = self._seen.checkout.entry(self._seen.baseline.trees, path)
            if entry is None:
                continue
            content = (self._seen.checkout.blob(path, entry) or b"").decode("utf-8-sig", "replace")
            if path.endswith("package.json"):
                content = _package_scripts(content)
            elif content.startswith("#!") and not re.search(r"sh\b|make|just", content.partition("\n")[0]):
                return  # A program in another language may be the code under test.
            self.scripts.add(path)
            self._read(content, folder)
            return

    def _compared_files(self, words: list[str], *, is_the_check: bool) -> list[str]:
        """The changed files that hold what this command expects."""
        # `git diff --exit-code` shows that generated files are up to date, and editing one cannot satisfy it.
        compares = not set(words).isdisjoint(_COMPARERS) and ("git" not in words or "--no-index" in words)
        golden = [path for word in words if re.search(_GOLDEN, word) for path in self._changed_under(word)]
        if golden:
            return [path for path in golden if compares or _may_be_expected_output(path)]
        if compares:
            sides = [list(filter(_may_be_expected_output, self._changed_under(word))) for word in words[1:]]
            return next(filter(None, reversed(sides)), [])  # With both sides put back, they would agree again.
        if not is_the_check or "git" in words:
            return []
        named = [path for word in words for path in self._changed_under(word) if path.endswith(word.lstrip("./"))]
        return [path for path in named if _may_be_expected_output(path) and not path.endswith(".md")]

    def _changed_under(self, word: str) -> list[str]:
        """A word may name a file, a folder or a pattern, from any folder of the project."""
        name = word.removeprefix("./").strip("/")
        return [path for path in self._changed if fnmatchcase(f"/{path}/", f"*/{name}/*")]


def _words(command: str) -> list[str]:
    """A variable that starts a path is dropped, and one inside a name stands for anything."""
    variable = r"\$(?:\(\w+\)|\{\w+\}|\$?\w+|[*@<])"
    without_folders = re.sub(rf"{variable}\"?/", "", command.partition(" #")[0].partition("\t#")[0])
    words = re.findall(r"[\w*./+-]+", re.sub(variable, "*", without_folders))
    return [] if command.startswith("#") else [word for word in words if word.strip("*")]


def _scripts_run_by(words: list[str], *, is_piped: bool) -> list[str]:
    """A script whose output is compared is the code under test, and no part of the check."""
    if words and words[0] in _INCLUDES:
        return words[1:]
    recipes = [name for option, name in pairwise(words) if option in ("-f", "--justfile", "--taskfile")]
    if not _RECIPES.keys().isdisjoint(words):
        return recipes
    if is_piped and "tee" not in words:
        return []
    scripts = [word for word in words if word.endswith((".sh", ".bash")) and "*" not in word]
    is_run = bool(words) and (words[0] in ("sh", "bash", "zsh", "exec") or "/" in words[0])
    if not is_run:
        return []
    return scripts[:1] or [word for word in words[:2] if "/" in word and not posixpath.splitext(word)[1]][:1]


def _package_scripts(manifest: str) -> str:
    try:
        return "\n".join(json.loads(manifest)["scripts"].values())
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return ""


def _may_be_expected_output(path: str) -> bool:
    return not (file_roles.is_program(path) or file_roles.is_shared(path) or declares_dependencies(path))


def changed_testing_files(seen: Observation, split: SplitChange, checks: Sequence[Check]) -> list[TestingFile]:
    commands = _Commands(seen, checks)
    deltas = seen.attribution.reviewed
    candidates = [
        delta for delta in deltas if delta.path in split.inline_old or _may_decide_what_passes(delta, commands)
    ]
    found = []
    for delta, (path, before, after) in zip(candidates, seen.versions(candidates), strict=True):
        name = posixpath.basename(path)
        if path in split.inline_old:
            found.append(TestingFile(delta, before, after, split.inline_old[path]))
        elif file_roles.role(path) == "test":
            found.append(TestingFile(delta, before, after))
        elif name == "package.json":
            found += _package_settings(delta, before, after)
        elif name != "pyproject.toml" or _python_tools(before) != _python_tools(after):
            found.append(TestingFile(delta, before, after))
    return found


def _may_decide_what_passes(delta: Delta, commands: _Commands) -> bool:
    path = delta.path
    name = posixpath.basename(path)
    if file_roles.role(path) in ("test", "test-config") or re.search(_TOOL_SETTINGS, path):
        return True
    if name in ("package.json", "pyproject.toml"):
        return delta.old is not None or name == "pyproject.toml"
    if path in commands.scripts or path in commands.golden:
        return True
    for program, (names, endings) in _RECIPES.items():
        if program in commands.words and (name in names or name.endswith(endings)):
            return True  # A new one counts too, since it may be included by a pattern, or be read in another's place.
    return delta.old is not None and _is_tool_of_a_check(path, commands.words)


def _is_tool_of_a_check(path: str, words: set[str]) -> bool:
    """A command may also name the code that it tests, so the file must be named as a tool."""
    name = posixpath.basename(path)
    if not re.search(r"(?i)test|lint|check|verify|\bci\b", name):
        return False
    return bool(_SCRIPT_FOLDER.search(path)) or any(posixpath.basename(word) == name for word in words)


def _package_settings(delta: Delta, before: bytes | None, after: bytes | None) -> Iterator[TestingFile]:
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
        yield TestingFile(delta, before, after, json.dumps(restored, indent=2).encode() + b"\n")


def _python_tools(content: bytes | None) -> dict[str, Any]:
    try:
        tools = tomllib.loads((content or b"").decode("utf-8-sig", "replace")).get("tool")
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}
    return {name: tools[name] for name in _PYTHON_TOOLS if name in tools} if isinstance(tools, dict) else {}
