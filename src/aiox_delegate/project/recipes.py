"""What a package script or a Makefile's target runs, with all that it calls in turn."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import filter as matching

_SCRIPT_RUNNER = r"\b(?:npm|pnpm|yarn|bun|run-[sp]|npm-run-all|concurrently|node --run)\b([^&|;]*)"


def make_rules(text: str) -> dict[str, str]:
    """Each target with its prerequisites and recipe, and each variable, as `$NAME`, with its value."""
    rules: dict[str, list[str]] = {}
    targets: list[str] = []
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").split("\n"):
        if variable := re.match(r"(?:export )?(\w++)[ \t]*+[:?+]{0,2}=([^#]*)", line):
            targets, line = ["$" + variable[1]], "\t" + variable[2]
        elif rule := re.match(r"([^\s:=#][^:=#]*+):++([^#]*)", line):
            targets, line = rule[1].split()[:20], "\tmake " + rule[2]
        if line.startswith("\t") and not line.lstrip("\t @").startswith("#"):
            for target in targets:
                rules.setdefault(target, []).append(line.strip())
    return {target: "\n".join(lines) for target, lines in rules.items()}


def reached_targets(target: str, rules: dict[str, str]) -> dict[str, str]:
    def callees(name: str) -> Iterator[str]:
        yield from ("$" + variable for variable in re.findall(r"\$[({](\w+)", rules[name]))
        yield from " ".join(re.findall(r"(?i)\bmake\b[)}]?(.*)", rules[name])).split()

    return _reached(target, rules, callees)


def reached_scripts(script: str, scripts: dict[str, str]) -> dict[str, str]:
    def callees(name: str) -> Iterator[str]:
        yield from (f"pre{name}", f"post{name}")
        for word in re.findall(r"(?:npm:)?([\w:.*-]+)", " ".join(re.findall(_SCRIPT_RUNNER, scripts[name]))):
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
