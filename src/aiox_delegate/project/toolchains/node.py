"""The checks among a package's scripts, and the test runners that need no script."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.project import commands
from aiox_delegate.project.commands import reached_scripts
from aiox_delegate.project.toolchains.automation import Automation
from aiox_delegate.project.toolchains.proposal import KINDS, Proposal, choose, in_turn, up_to_root
from aiox_delegate.system.read_input import Table, load_json, read_text, toml_table

LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_RUNNER = r"bun test|node --test|(?:npx|bunx|pnpm|pnpm exec|yarn) (?:vitest|jest|mocha|ava)"


def proposals(project: Path) -> Iterator[Proposal]:
    path = project / "package.json"
    if not path.is_file():
        return
    package = load_json(read_text(path), str(path))
    if not isinstance(package, dict):
        raise InputError(f"{path} is not a JSON object", "correct the file")
    manager = _manager(project, package)
    lacks = None if _is_installed(project, package) else "its node_modules"
    scripts = {name: text for name, text in toml_table(package, "scripts").items() if isinstance(text, str)}
    automation = Automation(project)
    chosen = choose(scripts, reached_scripts, automation.recipes_in_ci("npm|pnpm|yarn|bun|node --run"))
    for kind in KINDS:
        candidates = []
        for recipe in chosen.get(kind, ()):
            has_shorthand = recipe.name == "test" and manager != "bun"  # `bun test` is bun's runner, not the script.
            call = f"{manager} test" if has_shorthand else f"{manager} run {recipe.name}"
            command = commands.with_option(call, scripts[recipe.name])
            candidates.append(Proposal(kind, command, f"{manager} {recipe.name}", lacks))
        if kind == "test":
            for call in automation.spellings(_RUNNER, ["bun test"] if manager == "bun" and _has_tests(project) else []):
                candidates.append(Proposal(kind, commands.run_once(call, project), call, lacks))
        yield from in_turn(candidates)


def _has_tests(project: Path) -> bool:
    for _, folders, names in os.walk(project):
        folders[:] = [name for name in folders if not may_be_generated(name) and not name.startswith(".")]
        if any(re.search(r"[._](?:test|spec)\.[cm]?[jt]sx?$", name) for name in names):
            return True
    return False


def _manager(project: Path, package: Table) -> str:
    declared = str(package.get("packageManager")).partition("@")[0]
    if declared in LOCK_FILES.values():
        return declared
    for folder in up_to_root(project):
        for lock, manager in LOCK_FILES.items():
            if (folder / lock).exists():
                return manager
    return "npm"


def _is_installed(project: Path, package: Table) -> bool:
    if not toml_table(package, "dependencies") and not toml_table(package, "devDependencies"):
        return True
    return any((folder / name).exists() for folder in up_to_root(project) for name in ("node_modules", ".pnp.cjs"))
