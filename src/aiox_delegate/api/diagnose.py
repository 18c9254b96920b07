"""What works on this machine and in this project, and how to mend the rest."""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from msgspec import DecodeError, Struct, json, to_builtins
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.checks import sealed_shell
from aiox_delegate.checks.old_failures import FOUND_NO_TEST
from aiox_delegate.checks.trial import CheckTrial, TriedCheck
from aiox_delegate.model import caps
from aiox_delegate.model.config import AUTO_JUDGE, NO_JUDGE, Config, ReviewSettings, seconds
from aiox_delegate.model.errors import AioxError, InputError, PolicyError, ProviderMissingError, RepositoryError, some
from aiox_delegate.project import load_config
from aiox_delegate.project.commands import missing_programs, steps_of
from aiox_delegate.project.load_config import Project
from aiox_delegate.providers import call_provider
from aiox_delegate.providers.base import Provider
from aiox_delegate.store.records import Store
from aiox_delegate.system import callers_sandbox, sandbox
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git.runner import Git

OLDEST_GIT = (2, 31)


class HealthCheck(Struct, frozen=True):
    name: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    fix: str | None = None


class Setting(Struct, frozen=True):
    key: str
    value: Any
    source: str


class Diagnosis(Struct, frozen=True):
    checks: list[HealthCheck]
    settings: list[Setting]
    obstacle: AioxError | None  # The first thing that would stop a launch.

    @property
    def is_ready(self) -> bool:
        return all(check.status != "problem" for check in self.checks)


class _LastTrial(Struct, frozen=True):
    """What a trial found, for a later `doctor` that runs nothing."""

    folder: str
    settings: ReviewSettings
    checks: list[HealthCheck]


Found = tuple[HealthCheck, AioxError | None]  # A result, and the error that a launch would meet.
Progress = Callable[[str], None]


def diagnose(folder: Path, *, tries_checks: bool = False, progress: Progress = lambda _: None) -> Diagnosis:
    git, root = _git(folder)
    configuration, project = _configuration(folder, root)
    found = [git, configuration]
    if agent := callers_sandbox.sandboxed_by(folder):  # What else it found here would not hold outside.
        refusal = callers_sandbox.InSandboxError(agent)
        found.append(_problem("caller", refusal))
        return Diagnosis([check for check, _ in found], list(_settings(project)) if project else [], refusal)
    config, home, settings = Config(), folder, []
    if project:
        config, home, settings = project.config, project.folder, list(_settings(project))
        about = _try_checks(project, root, progress) if tries_checks and root else about_the_checks(project, root)
        found += [(check, None) for check in about]
    found.append((_confinement(config), None))
    found += _providers(config, home)
    obstacle = next((error for _, error in found if error), None)
    return Diagnosis([check for check, _ in found], settings, obstacle)


def _commands(project: Project) -> list[str]:
    """All of the project's checks, each as it would be typed in the project's folder."""
    review = project.config.review
    commands = [*review.checks, *review.no_worse]
    for command, folder in project.aidf_checks:
        inside = os.path.relpath(folder, project.folder)
        commands.append(command if inside == "." else f"cd {shlex.quote(inside)} && {command}")
    return list(dict.fromkeys(commands))


def about_the_checks(project: Project, root: Path | None) -> list[HealthCheck]:
    """What can be said without running them: by their programs, and by the last trial of these very settings."""
    commands = _commands(project)
    found = []
    for command in commands:
        if program := missing_programs(command, [project.folder, root or project.folder]):
            found.append(_cannot_start(command, program))
    if not any(_may_run_tests(command, project.folder) for command in commands):
        return [*found, _no_tests(commands)]
    if found or root is None:
        return found
    try:
        last = json.decode(_trial_file(root).read_bytes(), type=_LastTrial)
    except (OSError, DecodeError):
        return []
    if (last.folder, last.settings) != (os.path.relpath(project.folder, root), project.config.review):
        return []
    problems = [each for each in last.checks if each.status == "problem"]
    again = "then run `aiox-delegate doctor --checks`"
    return [replace(each, detail=f"at the last trial, {each.detail}", fix=f"{each.fix}; {again}") for each in problems]


def _may_run_tests(command: str, folder: Path) -> bool:
    return any(step.purpose in ("tests", "unknown") for step in steps_of(command, folder))


def _trial_file(root: Path) -> Path:
    return Store.near(root).home / "checks/trial.json"


def _try_checks(project: Project, root: Path, progress: Progress) -> list[HealthCheck]:
    commands = _commands(project)
    if not commands:
        return [_no_tests(commands)]
    progress(f"trying {some(f'`{command}`' for command in commands)}")
    tried = CheckTrial(Git.discover(root), project.folder, project.config).run(commands)
    return conclude_trial(project, root, tried)


def conclude_trial(project: Project, root: Path, tried: Sequence[TriedCheck]) -> list[HealthCheck]:
    """Puts a trial of the project's checks into words, and keeps them."""
    found = [_outcome(each, project.config.review) for each in tried]
    commands = _commands(project)
    known = {each.result.command for each in tried if not _leaves_it_open(each)}
    may_yet = any(_may_run_tests(command, project.folder) for command in commands if command not in known)
    if not may_yet and not any(map(ran_tests, tried)):
        found.append(_no_tests(commands))
    last = _LastTrial(os.path.relpath(project.folder, root), project.config.review, found)
    write_atomic(_trial_file(root), json.encode(last), 0o600)
    return found


def _leaves_it_open(tried: TriedCheck) -> bool:
    """Whether the check may run tests though none was seen, as with a runner of which we know nothing."""
    if tried.standing == "stops-early":
        return not re.search(FOUND_NO_TEST, tried.result.tail)
    return tried.standing == "not-run" or (tried.standing == "passes" and tried.result.purpose == "unknown")


def ran_tests(tried: TriedCheck) -> bool:
    """Some runners exit with 0 when they find no test."""
    found_none = not tried.result.cases and re.search(FOUND_NO_TEST, tried.result.tail)
    return tried.runs_tests and not found_none


def _outcome(tried: TriedCheck, settings: ReviewSettings) -> HealthCheck:
    result = tried.result
    command = f"`{result.command}`"
    mend = result.advice or f"see {result.log}"
    match tried.standing:
        case "passes":
            return HealthCheck("checks", "ok", f"{command} passes")
        case "not-run":
            return HealthCheck(
                "checks", "problem", f"{command} could not be confined, so it was not tried", result.advice
            )
        case "cannot-start":
            return _cannot_start(result.command, result.missing_program or "")
        case "red" if result.command in settings.no_worse:
            return HealthCheck("checks", "warning", f"{command} already fails, so it is held to no new failure", mend)
        case "red":
            detail = f"{command} already fails, and would fail every review"
            return HealthCheck("checks", "problem", detail, f"list it under review.no_worse, or mend it: {mend}")
    how = "timed out" if result.timed_out else "fails, and stops early or passes no test"
    if result.purpose == "linter" and not result.stopped_early:
        how = "fails, and its complaints are too many to compare or name no file"
    if result.failed_service:
        how = f"did not start, because the service `{result.failed_service}` failed"
    return HealthCheck("checks", "problem", f"{command} {how}, so no review can pass it", mend)


def _cannot_start(command: str, program: str) -> HealthCheck:
    detail = f"`{command}` cannot start, because {program} is not installed"
    return HealthCheck("checks", "problem", detail, f"install {program}, or correct the check")


def _no_tests(commands: list[str]) -> HealthCheck:
    cause = "no check runs tests" if commands else "no check is declared, so no check runs tests"
    fix = f"list a command that does under review.checks in {load_config.OWN_FILE}"
    return HealthCheck("checks", "problem", f"{cause}, and a review cannot show that a change works", fix)


def _problem(name: str, error: AioxError) -> Found:
    return HealthCheck(name, "problem", error.message, error.hint), error


def _git(folder: Path) -> tuple[Found, Path | None]:
    try:
        version = Git(folder).text("version")
        if _release(version) < OLDEST_GIT:
            raise RepositoryError(f"{version} is too old", "install git 2.31 or later")
        root = Git.discover(folder).root
    except RepositoryError as error:
        return _problem("git", error), None
    return (HealthCheck("git", "ok", f"{version}, in {root}"), None), root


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
    return (HealthCheck("configuration", "ok", "delegation is on"), None), project


def _confinement(settings: Config) -> HealthCheck:
    if not settings.review.confine:
        return HealthCheck("confinement", "warning", "checks are NOT confined", "take `review.confine: false` out")
    if means := sandbox.mechanism():
        return HealthCheck("confinement", "ok", f"checks are confined by {means.name}")
    detail = f"checks will not run, because nothing here can confine them: {sandbox.trouble()}"
    return HealthCheck("confinement", "warning", detail, f"{sandbox.fix()}, {sealed_shell.UNCONFINED}")


def _providers(settings: Config, folder: Path) -> list[Found]:
    judge = (settings.review.judge or "").partition(":")[0]
    named = (settings.dev.delegate_to, judge, *settings.external_executors.fallback)
    needed = [name for name in named if name not in ("", AUTO_JUDGE, NO_JUDGE)]

    def examined(name: str) -> Found:
        try:
            installed = _provider(name, settings, folder)
        except (InputError, ProviderMissingError) as error:
            if name in needed:
                return _problem(name, error)
            return HealthCheck(name, "warning", error.message, error.hint), None
        if key := providers.find(name, settings.providers).billed_key(os.environ):
            detail = f"{installed}; runs will be billed to {key}, and not to your subscription"
            return HealthCheck(name, "warning", detail, f"unset {key} to use the subscription"), None
        return HealthCheck(name, "ok", installed), None

    with ThreadPoolExecutor() as pool:
        return list(pool.map(examined, dict.fromkeys((*providers.BUILT_IN, *settings.providers, *needed))))


def _provider(name: str, settings: Config, folder: Path) -> str:
    """Says what is installed, and raises if it cannot work."""
    provider = providers.find(name, settings.providers)
    program = call_provider.executable(provider, folder)
    if not provider.version_argv:
        return f"at {program}"
    exit_code, said = _ask(program, provider.version_argv, folder)
    if exit_code:
        problem = f"{program} fails when asked for its version, with exit code {exit_code}: {_complaint(said)}"
        raise ProviderMissingError(problem, provider.install_hint)
    version = _first_line(said)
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


def _complaint(output: str) -> str:
    """A crash of node starts with the place, and names the error further down."""
    error = re.search(r"(?m)^\w*Error\b.*", output)
    return _first_line(error[0] if error else output) or "it printed nothing"


def _settings(project: Project) -> Iterator[Setting]:
    for section, values in to_builtins(project.config).items():
        for key, value in values.items():
            yield Setting(f"{section}.{key}", value, str(project.sources.get(f"{section}.{key}", "default")))
    for command, folder in project.aidf_checks:
        yield Setting("validation", command, str(folder / ".ai"))
