"""The commands that check a project: those that it runs itself, and that are installed."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.project import commands
from aiox_delegate.project.commands import just_recipes, make_rules, reached_recipes, reached_targets
from aiox_delegate.project.toolchains import node, others, python
from aiox_delegate.project.toolchains.automation import Automation
from aiox_delegate.project.toolchains.proposal import KINDS, Proposal, Recipe, Recipes, choose, text_of

Toolchain = Callable[[Path], Iterator[Proposal]]

_TOOLCHAINS: tuple[Toolchain, ...] = (
    node.proposals,
    python.proposals,
    others.cargo,
    others.go,
    others.jvm,
    others.ruby,
    others.dotnet,
)
_NO_APPLICATION = (
    r"[._].*|third.party|tests?|testdata|fixtures?|docs?|examples?|samples?|demos?|templates?|bench\w*|fuzz|e2e"
)
_DEEPEST = 2


class _Runner(Struct, frozen=True):
    """A program that runs the recipes of a file."""

    files: tuple[str, ...]
    read: Callable[[str], Recipes]
    reach: Callable[[str, Recipes], Recipes]


_RUNNERS = {
    "just": _Runner(("justfile", "Justfile", ".justfile"), just_recipes, reached_recipes),
    "make": _Runner(("GNUmakefile", "makefile", "Makefile"), make_rules, reached_targets),
}


def propose_checks(project: Path) -> list[Proposal]:
    """Lint, typecheck and test commands, also for the applications in sub-folders. Each runs from `project`."""
    return [_from_above(proposal, project, folder) for folder, proposal in _search(project, _TOOLCHAINS, 0)]


def _from_above(proposal: Proposal, project: Path, folder: Path) -> Proposal:
    inside = shlex.quote(str(folder.relative_to(project)))
    return replace(
        proposal,
        command=proposal.command if folder == project else f"cd {inside} && {proposal.command}",
        lacks=proposal.lacks or commands.missing_programs(proposal.command, [folder]),
        otherwise=tuple(_from_above(each, project, folder) for each in proposal.otherwise),
    )


def _search(folder: Path, toolchains: tuple[Toolchain, ...], depth: int) -> Iterator[tuple[Path, Proposal]]:
    """A toolchain that has tests in a folder is taken to cover the folders below it, as a workspace does."""
    try:
        found = {toolchain: list(toolchain(folder)) for toolchain in toolchains}
    except InputError:
        if depth == 0:
            raise
        return  # A manifest further down may be a template, and no application.
    native = list(chain.from_iterable(found.values()))
    proposals = _with_recipes(folder, native)
    for proposal in proposals:
        yield folder, proposal
    recipe_tests_everything = not native and _has_tests(proposals)
    if depth == _DEEPEST or recipe_tests_everything:
        return
    remaining = tuple(toolchain for toolchain, own in found.items() if not _has_tests(own))
    yield from _search_below(folder, remaining, depth, skips_recipes=bool(proposals))


def _search_below(
    folder: Path, toolchains: tuple[Toolchain, ...], depth: int, *, skips_recipes: bool
) -> Iterator[tuple[Path, Proposal]]:
    for inner in sorted(folder.glob("*/")):
        if re.fullmatch(_NO_APPLICATION, inner.name) or may_be_generated(inner.name):
            continue
        if inner.is_symlink() or (inner / ".git").exists():
            continue
        for place, proposal in _search(inner, toolchains, depth + 1):
            if not (skips_recipes and proposal.tool in _RUNNERS):
                yield place, proposal


def _has_tests(proposals: list[Proposal]) -> bool:
    return any(proposal.kind == "test" for proposal in proposals)


def _with_recipes(folder: Path, native: list[Proposal]) -> list[Proposal]:
    """A recipe stands for the commands that it runs, and for the only command of its kind, unless CI prefers those."""
    proposals = native
    for program, runner in _RUNNERS.items():
        file = next((folder / name for name in runner.files if (folder / name).is_file()), None)
        if file is None:
            continue
        automation = Automation(folder)
        in_ci = automation.recipes_in_ci(program)
        recipes = runner.read(text_of(file))
        for kind, (recipe, *_) in choose(recipes, runner.reach, in_ci).items():
            replaced = _replaced_by(recipe, kind, proposals)
            needed = [each for each in replaced if _is_run_by(each, recipe.reached.values())]
            call = Proposal(
                kind, f"{program} {recipe.name}", program, _lacking(needed[0]) if len(needed) == 1 else None
            )
            others = [each for each in proposals if each not in replaced]
            if recipe.name in in_ci or not any(_is_run_by(each, automation.in_ci) for each in replaced):
                proposals = [replace(call, otherwise=tuple(replaced)), *others]
            elif len(replaced) == 1:
                proposals = [*others, _ending_with(replaced[0], call)]
    return sorted(proposals, key=lambda proposal: list(KINDS).index(proposal.kind))


def _replaced_by(recipe: Recipe, kind: str, proposals: list[Proposal]) -> list[Proposal]:
    own = [each for each in proposals if each.kind == kind]
    rivals = [each for each in proposals if each.tool not in _RUNNERS and (kind == "test" or each.kind != "test")]
    is_run = [each for each in rivals if _is_run_by(each, recipe.reached.values())]
    return [each for each in proposals if each in is_run or [each] == own]


def _is_run_by(proposal: Proposal, lines: Iterable[str]) -> bool:
    return any(proposal.tool.lower() in line.lower().replace(" run ", " ") for line in lines)


def _lacking(proposal: Proposal) -> str | None:
    """What is missing, if no way to run the tool is installed."""
    return proposal.lacks if all(map(_lacking, proposal.otherwise)) else None


def _ending_with(proposal: Proposal, last: Proposal) -> Proposal:
    return replace(proposal, otherwise=tuple(_ending_with(each, last) for each in proposal.otherwise) or (last,))
