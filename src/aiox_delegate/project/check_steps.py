"""What a check's command runs in the end, behind package scripts, make targets and shell scripts, and what for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import CheckPurpose
from aiox_delegate.project import recipes, watch_modes
from aiox_delegate.text.read_input import read_text

_DEEPEST, _MOST_STEPS = 6, 200
# These only start the program that follows them.
_LAUNCHER = re.compile(
    r"(?:[@!+-]\s*|\w+=\S*\s+|(?:env|exec|time|cross-env|npx|bunx|uvx|c8|nyc|xvfb-run|dotenv)\s+|--?[\w-]+(?:=\S+)?\s+"
    r"|(?:uv|poetry|pdm|hatch|pipenv|rye|pixi|coverage) run\s+(?:--(?:group|extra|with|python|source)\s+\S+\s+)*"
    r"|(?:bundle|pnpm|yarn|npm) exec\s+|(?:\S*/)?python[\d.]*\s+(?:-\w\s+\S+\s+|-\w\w+\s+)*?-m\s+"
    r"|\$[({]\w+[)}]\s+-m\s+)*"
)
_PROGRAMS: dict[CheckPurpose, str] = {
    "tests": r"""pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|ava|tap|karma|rspec|phpunit|ctest|playwright\ test
        |(?:go|cargo|bun|deno|dotnet|swift|mix|rake|rails|ng|react-scripts|django|django-admin|manage\.py)\ test
        |cargo\ nextest|(?:node|tsx)\ (?:.*\ )?--test
        |python[\d.]*\ \S*manage\.py\ test|(?:python[\d.]*|node|tsx|ruby)\ \S*(?:test|spec)\S*""",
    "linter": r"""ruff|mypy|pyright|ty|flake8|pylint|black|isort|bandit|codespell|pre-commit|eslint|prettier|biome|xo
        |standard|oxlint|stylelint|tsd|knip|(?:vue-)?tsc\ (?:.*\ )?--noEmit|svelte-check|gofmt|golangci-lint|staticcheck
        |go\ vet|cargo\ (?:clippy|fmt|check)|deno\ (?:lint|fmt|check)|rubocop|shellcheck|yamllint|markdownlint\S*
        |coverage\ report""",
    "build": r"""tsc|rollup|webpack|esbuild|tsup|cmake|meson|ninja|(?:go|cargo|vite|next|swift|dotnet|bun)\ build
        |go\ generate|prisma\ generate""",
}
# Where the program says nothing, the name of the script or the target may.
_NAMES: dict[CheckPurpose, str] = {
    "tests": r"test|spec",
    "linter": r"lint|type-?check|format|fmt|style",
    "build": r"build|compile|generate|codegen",
}
_TASK_RUNNERS = "make just task npm pnpm yarn bun turbo nx mvn mvnw gradle gradlew".split()
_TRIVIAL = re.compile(r"(?:echo|printf|export|set|source|\.|mkdir|rm|true|then|else|fi|done|make|just)\Z|#.*|\w+=\S*")
_RUNS_SEVERAL = re.compile(r"(?:run-[sp]|npm-run-all|concurrently|turbo|nx|lerna|pnpm (?:-r|--recursive))\b")


class Step(Struct, frozen=True):
    text: str
    purpose: CheckPurpose


def steps_of(command: str, folder: Path) -> list[Step]:
    """In the order in which they run."""
    steps = []
    for step in _expand(command, folder, "", ()):
        steps.append(step)
        if len(steps) == _MOST_STEPS:
            break
    return steps


def purpose_of(steps: Sequence[Step]) -> CheckPurpose:
    """A check is only a linter if each of its steps is."""
    purposes = {step.purpose for step in steps}
    order: tuple[CheckPurpose, ...] = ("tests", "unknown", "build", "linter")
    return next((purpose for purpose in order if purpose in purposes), "unknown")


def reached_the_end(steps: Sequence[Step], output: str, *, ran_tests: bool) -> bool:
    """Whether it is certain that a failed check got as far as its last step."""
    if not steps:
        return True
    *earlier, last = steps
    if last.purpose == "tests" and ran_tests and all(step.purpose != "tests" for step in earlier):
        return not _RUNS_SEVERAL.search(last.text)
    if _RUNS_SEVERAL.search(last.text):
        return False
    # Make, just and npm print each command before they run it.
    return not earlier or last.text in (line.lstrip("$>+ ").rstrip() for line in output.splitlines())


def _expand(script: str, folder: Path, name: str, callers: tuple[str, ...]) -> Iterator[Step]:
    for text in _commands(script):
        start = _LAUNCHER.match(text)
        call = text[start.end() :] if start else text
        program, _, arguments = call.partition(" ")
        if program == "cd":
            folder /= arguments.strip("'\"")
        elif call not in callers and len(callers) < _DEEPEST and (parts := _parts_of(call, folder)):
            for inner_name, inner in parts:
                yield from _expand(inner, folder, inner_name, (*callers, call))
        elif not _TRIVIAL.fullmatch(call if program in ("make", "just") else program):
            yield Step(text.lstrip("@"), _purpose(f"{os.path.basename(program)} {arguments}", name))


def _commands(script: str) -> list[str]:
    """What stands between `&&`, `;` and line ends, outside quotes."""
    pieces = re.findall(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|&(?!&)|[^;&\n])+""", script.replace("\\\n", " "))
    return [piece.strip("& \t\r") for piece in pieces if piece.strip("& \t\r")]


def _parts_of(call: str, folder: Path) -> list[tuple[str, str]]:
    """The scripts or recipes that a call runs, each with its name."""
    words = call.split()
    if not words:
        return []
    if words[0] in ("make", "$(MAKE)") and not any(word in ("-C", "-f") for word in words):
        rules = recipes.make_rules(_text(folder / "Makefile"))
        return [(word, rules[word]) for word in words[1:] if word in rules]
    if words[0] == "just":
        found = recipes.just_recipes(_text(folder / "justfile") or _text(folder / "Justfile"))
        return [(word, found[word]) for word in words[1:] if word in found]
    if called := watch_modes.called_script(call):
        scripts = watch_modes.scripts_in(folder)
        names = (f"pre{called}", called, f"post{called}") if called in scripts else ()
        return [(each, scripts[each]) for each in names if each in scripts]
    file = next((word for word in words[:3] if word.endswith(".sh")), "")
    is_script = file and (words[0] == file or words[0] in ("sh", "bash"))
    return [(os.path.basename(file), _text(folder / file))] if is_script and _text(folder / file) else []


def _purpose(call: str, name: str) -> CheckPurpose:
    for purpose, programs in _PROGRAMS.items():
        if re.match(rf"(?x)(?:{programs})(?![\w.-])", call):
            return purpose
    words = call.split()
    is_task_runner = bool(words) and words[0] in _TASK_RUNNERS
    names = " ".join(word for word in words[1:] if not word.startswith("-")) if is_task_runner else name
    return next((purpose for purpose, pattern in _NAMES.items() if re.search(pattern, names)), "unknown")


def _text(file: Path) -> str:
    with suppress(InputError, OSError):  # The check itself will report that.
        if file.is_file():
            return read_text(file)
    return ""
