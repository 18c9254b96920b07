"""A command that may serve as a check, and how to tell a recipe that only checks from one that does more."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.system.read_input import read_bytes

Recipes = dict[str, str]

KINDS = {
    "lint": ("lint", "lint:check", "lint:ci", "check:lint"),
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc", "mypy"),
    "test": ("test", "tests", "test:ci", "test:run", "test:unit", "check"),
}
# A recipe of another name counts only if CI calls it.
_OTHER_NAMES = {
    "lint": r"(?:test|ci)[:_-]lint",
    "typecheck": r"(?:(?:test|ci|lint|check)[:_-])?(?:types?|typescript|tsc?|typecheck)(?:[:_-]check)?",
    "test": r"(?:(?:ci|unit|run)[:_-]?)?(?:tests?|pytest)(?:[:_-](?:ci|run|unit|spec|all|cov|coverage))*|coverage",
}
_NOT_A_CHECK = (
    r"no test specified|--(?:fix|fix-unsafely|auto-?correct|write|apply|watch(?:All)?|ui|updateSnapshot)"
    r"(?![\w-]|[= ]false)"
    r"|\b(?:nodemon|cypress open|ptw|cargo watch|watchexec|rubocop -[aA])\b"
    r"|\b(?:tsc|mocha|vitest|prettier|ava|gofmt)\b[^&|;\n]{0,200} (?:-w|watch)(?!\S)"
    r"|\b(?:jest|vitest)\b[^&|;\n]{0,200} -u(?!\S)"
    r"|\b(?:ruff format|black|isort|cargo fmt|go fmt)(?![^&|;\n]{0,200}--(?:check|diff))(?!\S)"
)
_DOES_NOTHING = r"(?:echo [^&|;\n]*|true|exit 0|make|just|)"


class Proposal(Struct, frozen=True):
    kind: str  # One of KINDS.
    command: str
    tool: str  # The words by which CI or a recipe would run the same thing.
    lacks: str | None = None  # What has to be installed before it can run.
    otherwise: tuple["Proposal", ...] = ()  # These together take its place if it is of no use.


def in_turn(candidates: Sequence[Proposal]) -> list[Proposal]:
    """The first, which gives way to the second, and so on. The list is empty if there is no candidate."""
    chain: tuple[Proposal, ...] = ()
    for candidate in reversed({each.command: each for each in candidates}.values()):
        chain = (replace(candidate, otherwise=chain),)
    return list(chain)


class Recipe(Struct, frozen=True):
    name: str
    reached: Recipes  # This recipe, and every other that it runs.


def only_checks(text: str) -> bool:
    """Whether these commands end by themselves and rewrite no file."""
    return not re.search(_NOT_A_CHECK, text) and not re.fullmatch(_DOES_NOTHING, text)


def choose(
    recipes: Recipes, reach: Callable[[str, Recipes], Recipes], in_ci: Collection[str]
) -> dict[str, list[Recipe]]:
    """For each kind, the recipes that only check, with CI's first. A kind is left out if another's recipe runs it."""
    chosen: dict[str, list[Recipe]] = {}
    for kind, usual in reversed(KINDS.items()):
        names = [name for name in usual if name in recipes]
        names += [name for name in recipes if name in in_ci and re.fullmatch(_OTHER_NAMES[kind], name)]
        names.sort(key=lambda name: name not in in_ci or name == "check")  # `check` is often only a linter.
        candidates = [Recipe(name, reach(name, recipes)) for name in dict.fromkeys(names)]
        usable = [each for each in candidates if only_checks("\n".join(each.reached.values()))]
        if usable and not any(usable[0].name in others[0].reached for others in chosen.values()):
            chosen[kind] = usable
    return chosen


def up_to_root(project: Path) -> list[Path]:
    """This folder and those above it in its repository. A workspace keeps its lock file at the root."""
    folders = [project.resolve(), *project.resolve().parents]
    root = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: root + 1]


def text_of(file: Path) -> str:
    return read_bytes(file).decode("utf-8-sig", "replace")
