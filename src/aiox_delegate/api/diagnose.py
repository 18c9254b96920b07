"""What works on this machine and in this project, and how to mend the rest."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, to_builtins

from aiox_delegate import providers
from aiox_delegate.calls import call_provider
from aiox_delegate.git.runner import Git
from aiox_delegate.model.config import Config
from aiox_delegate.model.errors import AioxError, InputError, PolicyError, ProviderMissingError, RepositoryError
from aiox_delegate.process import confine
from aiox_delegate.project import load_config
from aiox_delegate.project.load_config import Project

OLDEST_GIT = (2, 31)


class Check(Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    fix: str | None = None


class Setting(Struct, frozen=True):
    key: str
    value: Any
    source: str


class Diagnosis(Struct, frozen=True):
    checks: list[Check]
    settings: list[Setting]
    obstacle: AioxError | None  # The first thing that would stop a launch.


def diagnose(folder: Path) -> Diagnosis:
    found: list[tuple[Check, AioxError | None]] = []
    root = project = None
    try:
        version = Git(folder).text("version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
            raise RepositoryError(f"{version} is too old", "install git 2.31 or later")
        root = Git.discover(folder).root
        found.append((Check("git", "ok", f"{version}, in {root}"), None))
    except RepositoryError as error:
        found.append(_problem("git", error))
    try:
        project = load_config.load(folder, root)
        if not project.config.external_executors.enabled:
            raise PolicyError("delegation is off", "run `aiox-delegate init`")
        found.append((Check("configuration", "ok", "delegation is on"), None))
    except AioxError as error:
        found.append(_problem("configuration", error))
    if project and not (project.config.review.checks or project.aidf_checks):
        found.append(
            (
                Check(
                    "checks", "warning", "none is configured", f"list them in review.checks in {load_config.OWN_FILE}"
                ),
                None,
            )
        )
    if mechanism := confine.mechanism():
        found.append((Check("confinement", "ok", f"checks are confined by {mechanism}"), None))
    else:
        found.append(
            (Check("confinement", "warning", "checks are NOT confined: nothing here can do it", confine.FIX), None)
        )
    settings = project.config if project else Config()
    names = dict.fromkeys((*providers.BUILT_IN, *settings.providers, settings.dev.delegate_to))
    with ThreadPoolExecutor() as pool:
        found += pool.map(lambda name: _provider(name, settings, project.folder if project else folder), names)
    obstacle = next((error for _, error in found if error), None)
    return Diagnosis([check for check, _ in found], list(_settings(project)) if project else [], obstacle)


def _problem(name: str, error: AioxError) -> tuple[Check, AioxError]:
    return Check(name, "problem", error.message, error.hint), error


def _provider(name: str, settings: Config, folder: Path) -> tuple[Check, AioxError | None]:
    judge = (settings.review.judge or "").partition(":")[0]
    is_needed = name in (settings.dev.delegate_to, judge, *settings.external_executors.fallback)
    try:
        provider = providers.find(name, settings.providers)
        program = call_provider.executable(provider, folder)
        version = _ask(program, provider.version_argv, folder)[1] if provider.version_argv else ""
        version = version if name in provider.executables[0] or not version else f"works through {version}"
        if provider.sandbox_probe and (probed := _ask(program, provider.sandbox_probe, folder))[0]:
            raise ProviderMissingError(f"{version}, but its sandbox does not start: {probed[1]}", confine.FIX)
    except (InputError, ProviderMissingError) as error:
        return _problem(name, error) if is_needed else (Check(name, "warning", error.message, error.hint), None)
    return Check(
        name, "ok", f"{version} at {program}".strip() + "; its sandbox starts" * bool(provider.sandbox_probe)
    ), None


def _ask(program: str, argv: Sequence[str], folder: Path) -> tuple[int, str]:
    try:
        done = subprocess.run(
            [program, *argv[1:]], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, str(error)
    return done.returncode, (done.stdout or done.stderr).decode(errors="replace").strip().partition("\n")[0][:200]


def _settings(project: Project) -> Iterator[Setting]:
    for section, values in to_builtins(project.config).items():
        for key, value in values.items():
            yield Setting(f"{section}.{key}", value, str(project.sources.get(f"{section}.{key}", "default")))
    for command, folder in project.aidf_checks:
        yield Setting("validation", command, str(folder / ".ai"))
