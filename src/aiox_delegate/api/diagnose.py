"""What works on this machine and in this project, and how to mend the rest."""

import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, to_builtins

from aiox_delegate import providers
from aiox_delegate.calls import call_provider, run_check
from aiox_delegate.git.runner import Git
from aiox_delegate.model import caps
from aiox_delegate.model.config import Config, seconds
from aiox_delegate.model.errors import AioxError, InputError, PolicyError, ProviderMissingError, RepositoryError
from aiox_delegate.process import sandbox
from aiox_delegate.project import load_config, missing_programs
from aiox_delegate.project.load_config import Project
from aiox_delegate.providers.base import Provider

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


Found = tuple[Check, AioxError | None]  # A result, and the error that a launch would meet.


def diagnose(folder: Path) -> Diagnosis:
    git, root = _git(folder)
    configuration, project = _configuration(folder, root)
    found = [git, configuration]
    config, home, settings = Config(), folder, []
    if project:
        config, home, settings = project.config, project.folder, list(_settings(project))
        found += [(check, None) for check in _about_the_checks(project, root or folder)]
    found.append((_confinement(config), None))
    found += _providers(config, home)
    obstacle = next((error for _, error in found if error), None)
    return Diagnosis([check for check, _ in found], settings, obstacle)


def _about_the_checks(project: Project, root: Path) -> Iterator[Check]:
    if not (project.config.review.checks or project.aidf_checks):
        fix = f"list them in review.checks in {load_config.OWN_FILE}"
        yield Check("checks", "warning", "none is configured", fix)
    yield from _missing_programs(project, root)


def _problem(name: str, error: AioxError) -> Found:
    return Check(name, "problem", error.message, error.hint), error


def _git(folder: Path) -> tuple[Found, Path | None]:
    try:
        version = Git(folder).text("version")
        if _release(version) < OLDEST_GIT:
            raise RepositoryError(f"{version} is too old", "install git 2.31 or later")
        root = Git.discover(folder).root
    except RepositoryError as error:
        return _problem("git", error), None
    return (Check("git", "ok", f"{version}, in {root}"), None), root


def _configuration(folder: Path, root: Path | None) -> tuple[Found, Project | None]:
    project = None
    try:
        project = load_config.load(folder, root)
        executors = project.config.external_executors
        if not executors.enabled:
            raise PolicyError("delegation is off", "run `aiox-delegate init`")
        caps.renewed(caps.Caps(), executors, time.time())
        seconds(executors.max_wait, "external_executors.max_wait")
    except AioxError as error:
        return _problem("configuration", error), project
    return (Check("configuration", "ok", "delegation is on"), None), project


def _missing_programs(project: Project, root: Path) -> Iterator[Check]:
    commands = [(command, project.folder) for command in project.config.review.checks]
    for command, folder in (*commands, *project.aidf_checks):
        if program := missing_programs.missing(command, [folder, root]):
            detail = f"`{command}` cannot start, because {program} is not installed"
            yield Check("checks", "warning", detail, f"install {program}, or correct the check")


def _confinement(settings: Config) -> Check:
    if not settings.review.confine:
        return Check("confinement", "warning", "checks are NOT confined", "take `review.confine: false` out")
    if means := sandbox.mechanism():
        return Check("confinement", "ok", f"checks are confined by {means.name}")
    detail = f"checks will not run, because nothing here can confine them: {sandbox.trouble()}"
    return Check("confinement", "warning", detail, f"{sandbox.fix()}, {run_check.UNCONFINED}")


def _providers(settings: Config, folder: Path) -> list[Found]:
    judge = (settings.review.judge or "").partition(":")[0]
    needed = [name for name in (settings.dev.delegate_to, judge, *settings.external_executors.fallback) if name]

    def examined(name: str) -> Found:
        try:
            return Check(name, "ok", _provider(name, settings, folder)), None
        except (InputError, ProviderMissingError) as error:
            if name in needed:
                return _problem(name, error)
            return Check(name, "warning", error.message, error.hint), None

    with ThreadPoolExecutor() as pool:
        return list(pool.map(examined, dict.fromkeys((*providers.BUILT_IN, *settings.providers, *needed))))


def _provider(name: str, settings: Config, folder: Path) -> str:
    """Says what is installed, and raises if it cannot work."""
    provider = providers.find(name, settings.providers)
    program = call_provider.executable(provider, folder)
    if not provider.version_argv:
        return f"at {program}"
    version = _first_line(_ask(program, provider.version_argv, folder)[1])
    _require_recent(provider, version, program, folder)
    if name not in provider.executables[0]:
        version = f"works through {version}"
    if not provider.sandbox_probe:
        return f"{version} at {program}"
    exit_code, said = _ask(program, provider.sandbox_probe, folder)
    if exit_code:
        raise ProviderMissingError(f"{version}, but its sandbox does not start: {_first_line(said)}", sandbox.fix())
    return f"{version} at {program}; its sandbox starts"


def _require_recent(provider: Provider, version: str, program: str, folder: Path) -> None:
    """A release that is not known to be too old is asked for its options. A help that lists none proves nothing."""
    release = _release(version)
    if any(release) and release <= provider.newest_too_old:  # A build from source calls itself 0.0.0.
        problem = f"{version} is too old: it lacks options that aiox-delegate needs"
        raise ProviderMissingError(problem, provider.install_hint)
    failed, help_text = _ask(program, provider.help_argv, folder) if provider.help_argv else (0, "")
    listed = set(re.findall(r"--[\w-]+", help_text))
    missing = [flag for flag in provider.needed_flags if flag not in listed]
    if listed and missing and not failed:
        raise ProviderMissingError(f"{version} is too old: it has no {', '.join(missing)}", provider.install_hint)


def _release(version: str) -> tuple[int, ...]:
    found = re.search(r"\d+(?:\.\d+){1,2}", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def _ask(program: str, argv: Sequence[str], folder: Path) -> tuple[int, str]:
    try:
        done = subprocess.run(
            [program, *argv[1:]], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, str(error)
    return done.returncode, (done.stdout or done.stderr).decode(errors="replace").strip()


def _first_line(text: str) -> str:
    return text.partition("\n")[0][:200]


def _settings(project: Project) -> Iterator[Setting]:
    for section, values in to_builtins(project.config).items():
        for key, value in values.items():
            yield Setting(f"{section}.{key}", value, str(project.sources.get(f"{section}.{key}", "default")))
    for command, folder in project.aidf_checks:
        yield Setting("validation", command, str(folder / ".ai"))
