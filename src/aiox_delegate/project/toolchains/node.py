"""The checks among a package's scripts, and the test runners that need no script."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.untracked import may_be_generated
from aiox_delegate.project import commands
from aiox_delegate.project.commands import reached_scripts
from aiox_delegate.project.toolchains.automation import Automation
from aiox_delegate.project.toolchains.proposal import (
    KINDS,
    Proposal,
    Recipes,
    choose,
    in_turn,
    only_checks,
    text_of,
    up_to_root,
)
from aiox_delegate.system.read_input import Table, load_json, read_text, toml_table

LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_RUNNER = r"bun test|node --test|(?:npx|bunx|pnpm|pnpm exec|yarn) (?:vitest|jest|mocha|ava)"
_SCRIPT_FILE = r"\.[cm]?[jt]sx?$"
_NAMED_AS_A_TEST = rf"[._](?:test|spec){_SCRIPT_FILE}"
_LIFECYCLE_SCRIPTS = ("prepack", "prepare")  # Such a script may build, or may install git hooks.
_BUILD_SCRIPTS = ("build", "compile", *_LIFECYCLE_SCRIPTS)
_INSTALLS_HOOKS = r"husky|hook"
_LOADS = r"""(?:from |(?:require|import)\()["']"""
_TEST_FOLDERS = frozenset({"test", "tests", "__tests__", "spec"})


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
            build = _build_script(scripts)
            if build and _tests_load_build_output(project, package):
                candidates = [_after_a_build(each, build, manager, scripts) for each in candidates]
        yield from in_turn(candidates)


def _has_tests(project: Path) -> bool:
    return any(re.search(_NAMED_AS_A_TEST, file.name) for file in _test_files(project))


def _test_files(project: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(project):
        inner[:] = [name for name in inner if not may_be_generated(name) and not name.startswith(".")]
        holds_tests = not _TEST_FOLDERS.isdisjoint(Path(folder).relative_to(project).parts)
        pattern = _SCRIPT_FILE if holds_tests else _NAMED_AS_A_TEST
        yield from (Path(folder, name) for name in names if re.search(pattern, name))


def _build_script(scripts: Recipes) -> str | None:
    for name in filter(scripts.__contains__, _BUILD_SCRIPTS):
        text = "\n".join(reached_scripts(name, scripts).values())
        installs_hooks = name in _LIFECYCLE_SCRIPTS and re.search(_INSTALLS_HOOKS, text)
        if only_checks(text) and not installs_hooks:
            return name
    return None


def _tests_load_build_output(project: Path, package: Table) -> bool:
    """Whether a test loads an ignored folder that the package publishes. Without a build, it would test old code."""
    entry_points = str([package.get(key) for key in ("main", "module", "exports", "bin")])
    published = set(re.findall(r"'(?:\./)?([\w-]+)/", entry_points))
    built = "|".join(published & _ignored_names(project))
    if not built:
        return False
    by_path = rf"""["'`](?:\.{{1,2}}/)+(?:{built})["'`/]"""
    by_joined_path = rf"""["']\.\.["'],\s*["'](?:{built})["'/]"""
    by_name = rf"""{_LOADS}{re.escape(str(package.get("name")))}["'/]"""
    for file in filter(Path.is_file, _test_files(project)):
        by_folder = rf"""{_LOADS}{re.escape(os.path.relpath(project, file.parent))}/?["']"""
        if re.search("|".join([by_path, by_joined_path, by_name, by_folder]), text_of(file)):
            return True
    return False


def _ignored_names(project: Path) -> set[str]:
    files = [folder / ".gitignore" for folder in up_to_root(project)]
    return {rule.strip("/*") for file in files if file.is_file() for rule in text_of(file).split()}


def _after_a_build(proposal: Proposal, build: str, manager: str, scripts: Recipes) -> Proposal:
    reached = reached_scripts(proposal.tool.removeprefix(f"{manager} "), scripts)
    builds_already = any(name.startswith(build) or scripts[build] in text for name, text in reached.items())
    return proposal if builds_already else replace(proposal, command=f"{manager} run {build} && {proposal.command}")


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
