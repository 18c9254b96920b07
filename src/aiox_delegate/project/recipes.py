"""What a package script, a Makefile's target or a justfile's recipe runs, with all that it calls in turn."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import filter as matching

_SCRIPT_RUNNER = r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all|concurrently|node --run)\b([^&|;]*)"
_VARIABLE = re.compile(r"(?:export )?(\w++)[ \t]*+[:?+]{0,2}=([^#]*)")
_RULE = re.compile(r"([^\s:=#][^:=#]*+):++([^#]*)")
# A recipe's name, its parameters and its dependencies.
_JUST_RECIPE = re.compile(r"""@?([\w-]++)((?>(?:[^:'"#]|'[^']*+'|"[^"]*+")*)):(?!=)([^#]*)""")
_MOST_TARGETS = 20  # Each target of a rule gets a copy of the recipe, so their number is limited.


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
        if heading := _JUST_RECIPE.match(line):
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
