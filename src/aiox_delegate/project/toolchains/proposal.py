"""A command that may serve as a check, and how to tell a recipe that only checks from one that does more."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

Recipes = dict[str, str]

KINDS = {
    "lint": ("lint", "lint:check", "lint:ci", "check:lint"),
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc", "mypy"),
    "test": ("test", "tests", "test:ci", "test:run", "test:unit", "check"),
}
_NOT_A_CHECK = (
    r"no test specified|--(?:fix|write|apply|watch(?:All)?|ui|updateSnapshot)(?![\w-]|[= ]false)"
    r"|\b(?:nodemon|cypress open|ptw)\b|\b(?:tsc|mocha|vitest|prettier|ava|gofmt)\b[^&|;\n]{0,200} (?:-w|watch)(?!\S)"
    r"|\b(?:jest|vitest)\b[^&|;\n]{0,200} -u(?!\S)"
    r"|\b(?:ruff format|black|isort|cargo fmt|go fmt)(?![^&|;\n]{0,200}--(?:check|diff))(?!\S)"
)
_DOES_NOTHING = r"(?:echo [^&|;\n]*|true|exit 0|make|)"


class Proposal(Struct, frozen=True):
    kind: str  # One of KINDS.
    command: str
    lacks: str | None = None  # What has to be installed before it can run.


class Recipe(Struct, frozen=True):
    name: str
    reached: Recipes  # This recipe, and every other that it runs.


def only_checks(text: str) -> bool:
    """Whether these commands end by themselves and rewrite no file."""
    return not re.search(_NOT_A_CHECK, text) and not re.fullmatch(_DOES_NOTHING, text)


def choose(recipes: Recipes, reach: Callable[[str, Recipes], Recipes]) -> dict[str, Recipe]:
    """For each kind, the first recipe that only checks. One that another chosen recipe runs is left out."""
    chosen: dict[str, Recipe] = {}
    for kind, names in reversed(KINDS.items()):
        candidates = (Recipe(name, reach(name, recipes)) for name in names if name in recipes)
        first = next((each for each in candidates if only_checks("\n".join(each.reached.values()))), None)
        if first and not any(first.name in other.reached for other in chosen.values()):
            chosen[kind] = first
    return chosen


def up_to_root(project: Path) -> list[Path]:
    """This folder and those above it in its repository. A workspace keeps its lock file at the root."""
    folders = [project.resolve(), *project.resolve().parents]
    root = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: root + 1]
