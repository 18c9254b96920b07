"""What a check's command runs, behind package scripts, recipes and shell scripts, and whether that is installed.

It also makes a test runner that would watch for changes run once and end. Nothing is run here.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import filter as matching
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckPurpose
from aiox_delegate.system.read_input import load_json, read_text

_DEEPEST, _MOST_STEPS = 6, 200
# These only start the program that follows them.
_LAUNCHER = (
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
_TRIVIAL = r"(?:echo|printf|export|set|source|\.|mkdir|rm|true|then|else|fi|done|make|just)\Z|#.*|\w+=\S*"
_RUNS_SEVERAL = r"(?:run-[sp]|npm-run-all|concurrently|turbo|nx|lerna|pnpm (?:-r|--recursive))\b"

_SCRIPT_RUNNER = r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all|concurrently|node --run)\b([^&|;]*)"
_VARIABLE = re.compile(r"(?:export )?(\w++)[ \t]*+[:?+]{0,2}=([^#]*)")
_RULE = re.compile(r"([^\s:=#][^:=#]*+):++([^#]*)")
# A recipe's name, its parameters and its dependencies.
_JUST_RECIPE = r"""@?([\w-]++)((?>(?:[^:'"#]|'[^']*+'|"[^"]*+")*)):(?!=)([^#]*)"""
_MOST_TARGETS = 20  # Each target of a rule gets a copy of the recipe, so their number is limited.

# A runner that watches, and the option that stops it. Of two such options, the later one counts.
_RUN_ONCE = {
    r"\bjest\b.* --watchAll(?![\w-]|[= ]false)(?!.*--watchAll[= ]false)": "--watchAll=false",
    r"\bjest\b.* --watch(?![\w-]|[= ]false)(?!.*--watch[= ]false)": "--watch=false",
    r"\bvitest\b(?!.*\brun\b|.*--watch=false)": "--run",
    r"\b(?:react-scripts|craco) test(?!.*--watchAll=false)": "--watchAll=false",
    r"\bng test(?!.*--(?:watch=false|no-watch))": "--watch=false",
}
_SCRIPT_CALL = r"(npm|pnpm|yarn|bun) (?:run(?:-script)? )?([\w:.-]+)((?: [^&|;<>#\n]*)?)"

_CANNOT_START = "cannot start, because"
_OWN_TOOLS = (".venv/bin", "venv/bin", "node_modules/.bin")
_PREFIXES = frozenset("! { if then else elif while until do exec time env".split())
_BUILT_IN = frozenset(
    """: [ [[ } alias break case cd command continue done echo esac eval exit export false fi for getopts hash kill
    local printf pwd read readonly return set shift test trap true type ulimit umask unset wait""".split()
)
# After one of these, only the shell knows where a program will be looked for, or whether it will be called.
_UNFORESEEABLE = r"PATH=|\|\||<<|\(\)|`|\$\(|(?:^|[\s;&])(?:\.|source|case|cd|if|command|type|which)\s"


class CommandStep(Struct, frozen=True):
    text: str
    purpose: CheckPurpose


def steps_of(command: str, folder: Path) -> list[CommandStep]:
    """In the order in which they run."""
    steps = []
    for step in _expand(command, folder, "", ()):
        steps.append(step)
        if len(steps) == _MOST_STEPS:
            break
    return steps


def purpose_of(steps: Sequence[CommandStep]) -> CheckPurpose:
    """A check is only a linter if each of its steps is."""
    purposes = {step.purpose for step in steps}
    order: tuple[CheckPurpose, ...] = ("tests", "unknown", "build", "linter")
    return next((purpose for purpose in order if purpose in purposes), "unknown")


def reached_the_end(steps: Sequence[CommandStep], output: str, *, ran_tests: bool) -> bool:
    """Whether it is certain that a failed check got as far as its last step."""
    if not steps:
        return True
    *earlier, last = steps
    if last.purpose == "tests" and ran_tests and all(step.purpose != "tests" for step in earlier):
        return not re.search(_RUNS_SEVERAL, last.text)
    if re.search(_RUNS_SEVERAL, last.text):
        return False
    # Make, just and npm print each command before they run it.
    return not earlier or last.text in (line.lstrip("$>+ ").rstrip() for line in output.splitlines())


def _expand(script: str, folder: Path, name: str, callers: tuple[str, ...]) -> Iterator[CommandStep]:
    for text in _commands(script):
        start = re.match(_LAUNCHER, text)
        call = text[start.end() :] if start else text
        program, _, arguments = call.partition(" ")
        if program == "cd":
            folder /= arguments.strip("'\"")
        elif call not in callers and len(callers) < _DEEPEST and (parts := _parts_of(call, folder)):
            for inner_name, inner in parts:
                yield from _expand(inner, folder, inner_name, (*callers, call))
        elif not re.fullmatch(_TRIVIAL, call if program in ("make", "just") else program):
            yield CommandStep(text.lstrip("@"), _purpose(f"{os.path.basename(program)} {arguments}", name))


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
        rules = make_rules(_text(folder / "Makefile"))
        return [(word, rules[word]) for word in words[1:] if word in rules]
    if words[0] == "just":
        found = just_recipes(_text(folder / "justfile") or _text(folder / "Justfile"))
        return [(word, found[word]) for word in words[1:] if word in found]
    if called := _called_script(call):
        scripts = _scripts_in(folder)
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


def make_rules(text: str) -> dict[str, str]:
    """Each target with its prerequisites and recipe, and each variable, as `$NAME`, with its value."""
    rules: dict[str, list[str]] = {}
    targets: list[str] = []
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").split("\n"):
        variable, rule = _VARIABLE.match(line), _RULE.match(line)
        if variable:
            targets, step = [f"${variable[1]}"], variable[2]
        elif rule:  # A prerequisite is written as a call, so that it is followed like one.
            targets, step = rule[1].split()[:_MOST_TARGETS], f"make {rule[2]}"
        elif line.startswith("\t"):
            step = line
        else:
            continue
        if not step.lstrip("\t @").startswith("#"):
            for target in targets:
                rules.setdefault(target, []).append(step.strip())
    return {target: "\n".join(lines) for target, lines in rules.items()}


def just_recipes(text: str) -> dict[str, str]:
    """Each recipe that needs no argument, with its dependencies and its lines."""
    recipes: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").split("\n"):
        if heading := re.match(_JUST_RECIPE, line):
            lines = [
                f"just {heading[3]}".strip()
            ]  # A dependency is written as a call, so that it is followed like one.
            parameters = re.sub(r"""'[^']*'|"[^"]*\"""", "", heading[2]).split()
            if all("=" in each or each.startswith("*") for each in parameters):
                recipes[heading[1]] = lines
        elif line.startswith((" ", "\t")) and not line.lstrip("\t @").startswith("#"):
            lines.append(line.strip())
    return {name: "\n".join(lines) for name, lines in recipes.items()}


def reached_recipes(recipe: str, recipes: dict[str, str]) -> dict[str, str]:
    def callees(name: str) -> list[str]:
        return re.findall(r"[\w-]+", " ".join(re.findall(r"\bjust\b(.*)", recipes[name])))

    return _reached(recipe, recipes, callees)


def reached_targets(target: str, rules: dict[str, str]) -> dict[str, str]:
    def callees(name: str) -> Iterator[str]:
        yield from ("$" + variable for variable in re.findall(r"\$[({](\w+)", rules[name]))
        yield from " ".join(re.findall(r"(?i)\bmake\b[)}]?(.*)", rules[name])).split()

    return _reached(target, rules, callees)


def reached_scripts(script: str, scripts: dict[str, str]) -> dict[str, str]:
    def callees(name: str) -> Iterator[str]:
        yield from (f"pre{name}", f"post{name}")
        arguments = " ".join(re.findall(_SCRIPT_RUNNER, scripts[name]))
        for word in re.findall(r"(?:npm:)?([\w:.*-]+)", arguments):
            yield from matching(scripts, word) if "*" in word else [word]

    return _reached(script, scripts, callees)


def _reached(first: str, recipes: dict[str, str], callees: Callable[[str], Iterable[str]]) -> dict[str, str]:
    reached: dict[str, str] = {}
    waiting = [first]
    for name in waiting:
        if name in recipes and name not in reached:
            reached[name] = recipes[name]
            waiting += callees(name)
    return reached


def run_once(command: str, folder: Path) -> str:
    """The command with the option that it needs, if it is a plain call of such a runner or of a script for one."""
    change, inside, rest = split_folder(command)
    if change:
        return change + run_once(rest, folder / inside)
    if script := _script_of(command, folder):
        return with_option(command.strip(), script)
    is_plain = re.fullmatch(
        r"(?:(?:npx|yarn|pnpm|pnpm exec) )?(?:\S*/)?(?:jest|react-scripts|ng) [^&|;<>#\n]*", command
    )
    option = option_for(command) if is_plain else None
    return f"{command} {option}" if option else command


def _script_of(command: str, folder: Path) -> str | None:
    """What a plain call of a package's script runs, with the call's arguments."""
    call = re.fullmatch(_SCRIPT_CALL, command.strip())
    script = _scripts_in(folder).get(call[2]) if call else None
    return script + call[3] if call and script else None


def _called_script(command: str) -> str | None:
    """The name of the package's script that this is a plain call of."""
    call = re.fullmatch(_SCRIPT_CALL, command.strip())
    return call[2] if call and not command.startswith("bun test") else None


def split_folder(command: str) -> tuple[str, str, str]:
    """For `cd web && npm test`: the start up to the second command, the folder, and that command."""
    found = re.match(r"""cd (?:'([^']+)'|"([^"$]+)"|([\w@./-]+)) *&& *""", command)
    if found is None:
        return "", "", command
    return found[0], found[1] or found[2] or found[3], command[found.end() :]


def with_option(call: str, script: str) -> str:
    """`call` runs this package script."""
    option = option_for(script)
    if option is None:
        return call
    needs_separator = call.startswith("npm ") and " -- " not in call
    return f"{call} -- {option}" if needs_separator else f"{call} {option}"


def option_for(script: str) -> str | None:
    """Only the last command of a script gets the arguments."""
    last = re.split(r"&&|\|\||;", script)[-1][:1000]
    return next((option for runner, option in _RUN_ONCE.items() if re.search(runner, last)), None)


def _scripts_in(folder: Path) -> dict[str, str]:
    path = folder / "package.json"
    try:
        package = load_json(read_text(path), str(path)) if path.is_file() else None
    except InputError:  # The check itself will report that.
        return {}
    scripts = package.get("scripts") if isinstance(package, dict) else None
    if not isinstance(scripts, dict):
        return {}
    return {name: script for name, script in scripts.items() if isinstance(script, str)}


def missing_program_warnings(checks: Iterable[Check], root: Path) -> list[str]:
    found = []
    for check in checks:
        program = missing_programs(check.command, [root / check.folder, root])
        if program:
            found.append(f"the check `{check.command}` {_CANNOT_START} {program} is not installed")
    return list(dict.fromkeys(found))


def renewed_warnings(earlier: Iterable[str], checks: Iterable[Check], root: Path) -> tuple[str, ...]:
    """The launch's warnings, less those about a check that was dropped or whose program has been installed since."""
    current = missing_program_warnings(checks, root)
    return tuple(warning for warning in earlier if _CANNOT_START not in warning or warning in current)


def missing_programs(command: str, folders: list[Path]) -> str | None:
    """The project's own tools count, as they do for a check. `folders` starts with the one that it runs in."""
    change, inside, rest = split_folder(command)
    if change:
        return missing_programs(rest, [folders[0] / inside, *folders])
    for program in _programs(command):
        if not _is_installed(program, folders):
            return program
    script = _script_of(command, folders[0]) if command.startswith(("npm ", "pnpm ")) else None
    if script is None or script.startswith(("npm ", "pnpm ")):  # Scripts that call each other are not followed.
        return None
    return missing_programs(script, [*folders, *folders[0].parents])


def _is_installed(program: str, folders: list[Path]) -> bool:
    if "/" in program:  # The executor may be about to write a script of the project's, but not a tool.
        is_tool = program.startswith("/") or any(tools in program for tools in _OWN_TOOLS)
        return not is_tool or os.path.exists(folders[0] / program)
    places = os.get_exec_path()
    for folder in folders:
        places += [f"{folder}/{tools}" for tools in _OWN_TOOLS]
    return any(os.access(os.path.join(place, program), os.X_OK) for place in places)


def _programs(command: str) -> Iterator[str]:
    unforeseeable = re.search(_UNFORESEEABLE, command)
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
