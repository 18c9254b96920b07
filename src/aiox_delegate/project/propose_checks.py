"""The commands that check a project: those that it runs itself, and that are installed."""

import re
import shlex
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.project import missing_programs
from aiox_delegate.project.recipes import make_rules, reached_targets
from aiox_delegate.project.toolchains import node, others, python
from aiox_delegate.project.toolchains.proposal import KINDS, Proposal, choose
from aiox_delegate.text.read_input import read_bytes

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
_NO_APPLICATION = re.compile(
    r"[._].*|node_modules|vendor|third.party|target|build|dist|venv|tests?|testdata|fixtures?|docs?|examples?|samples?"
    r"|demos?|templates?|bench\w*|fuzz|e2e"
)
_DEEPEST = 2


class Proposed(Struct, frozen=True):
    commands: list[str]
    warnings: list[str]  # What was left out, and why.


def propose_checks(project: Path) -> Proposed:
    """Lint, typecheck and test commands, also for the applications in sub-folders."""
    commands, warnings = [], []
    for folder, proposal in _search(project, _TOOLCHAINS, 0):
        lacks = proposal.lacks or missing_programs.missing(proposal.command, [folder])
        inside = shlex.quote(str(folder.relative_to(project)))
        command = proposal.command if folder == project else f"cd {inside} && {proposal.command}"
        if lacks:
            warnings.append(f"`{command}` is left out: install {lacks}, then add it to review.checks")
        else:
            commands.append(command)
    return Proposed(commands, warnings)


def _search(folder: Path, toolchains: tuple[Toolchain, ...], depth: int) -> Iterator[tuple[Path, Proposal]]:
    """A toolchain that has tests in a folder is taken to cover the folders below it, as a workspace does."""
    try:
        found = {toolchain: list(toolchain(folder)) for toolchain in toolchains}
    except InputError:
        if depth == 0:
            raise
        return  # A manifest further down may be a template, and no application.
    native = list(chain.from_iterable(found.values()))
    proposals = _with_makefile(folder, native)
    for proposal in proposals:
        yield folder, proposal
    makefile_tests_everything = not native and _has_tests(proposals)
    if depth == _DEEPEST or makefile_tests_everything:
        return
    remaining = tuple(toolchain for toolchain, own in found.items() if not _has_tests(own))
    yield from _search_below(folder, remaining, depth, skips_makefiles=bool(proposals))


def _search_below(
    folder: Path, toolchains: tuple[Toolchain, ...], depth: int, *, skips_makefiles: bool
) -> Iterator[tuple[Path, Proposal]]:
    for inner in sorted(folder.glob("*/")):
        if _NO_APPLICATION.fullmatch(inner.name) or inner.is_symlink() or (inner / ".git").exists():
            continue
        for place, proposal in _search(inner, toolchains, depth + 1):
            if not (skips_makefiles and proposal.command.startswith("make ")):
                yield place, proposal


def _has_tests(proposals: list[Proposal]) -> bool:
    return any(proposal.kind == "test" for proposal in proposals)


def _with_makefile(folder: Path, native: list[Proposal]) -> list[Proposal]:
    """A Makefile's target stands for the commands that it runs, and for the only command of its kind."""
    made = choose(_make_targets(folder), reached_targets)
    texts = chain.from_iterable(recipe.reached.values() for recipe in made.values())
    recipes = " ".join(texts).lower().replace(" run ", " ")
    proposals = []
    for kind in KINDS:
        own = [proposal for proposal in native if proposal.kind == kind]
        not_in_makefile = [proposal for proposal in own if _tool(proposal.command) not in recipes]
        if kind not in made:
            proposals += not_in_makefile
            continue
        target = Proposal(kind, f"make {made[kind].name}")
        if len(own) != 1:
            proposals += [target, *not_in_makefile]
        elif not_in_makefile:
            proposals.append(target)
        else:
            proposals.append(replace(target, lacks=own[0].lacks))
    return proposals


def _make_targets(folder: Path) -> dict[str, str]:
    for name in ("GNUmakefile", "makefile", "Makefile"):
        if (folder / name).is_file():
            return make_rules(read_bytes(folder / name).decode("utf-8-sig", "replace"))
    return {}


def _tool(command: str) -> str:
    """The words by which a recipe would run the same thing."""
    words = re.sub(r"^(?:(?:uv|poetry|pipenv) run |bundle exec |\S*/)", "", command).replace(" run ", " ").split()
    has_subcommands = words[0] in ("cargo", "go", *node.LOCK_FILES.values())
    return " ".join(words[:2] if has_subcommands else words[:1])
