"""The checks among a package's scripts."""

from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.model.errors import InputError
from aiox_delegate.project import watch_modes
from aiox_delegate.project.manifest_files import Table, table
from aiox_delegate.project.recipes import reached_scripts
from aiox_delegate.project.toolchains.proposal import Proposal, choose, up_to_root
from aiox_delegate.text.read_input import load_json, read_text

LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}


def proposals(project: Path) -> Iterator[Proposal]:
    path = project / "package.json"
    if not path.is_file():
        return
    package = load_json(read_text(path), str(path))
    if not isinstance(package, dict):
        raise InputError(f"{path} is not a JSON object", "correct the file")
    manager = _manager(project, package)
    lacks = None if _is_installed(project, package) else "its node_modules"
    scripts = {name: text for name, text in table(package, "scripts").items() if isinstance(text, str)}
    for kind, recipe in choose(scripts, reached_scripts).items():
        has_shorthand = recipe.name == "test" and manager != "bun"  # `bun test` is bun's own runner, not the script.
        call = f"{manager} test" if has_shorthand else f"{manager} run {recipe.name}"
        yield Proposal(kind, watch_modes.with_option(call, scripts[recipe.name]), lacks)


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
    if not table(package, "dependencies") and not table(package, "devDependencies"):
        return True
    return any((folder / name).exists() for folder in up_to_root(project) for name in ("node_modules", ".pnp.cjs"))
