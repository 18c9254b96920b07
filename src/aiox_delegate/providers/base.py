"""What every provider has: a way to start it, and a reader for its output."""

from abc import ABC, abstractmethod
from pathlib import Path

from msgspec import json

from aiox_delegate.model.errors import InputError, choose_from, unfit_name
from aiox_delegate.model.execution import Invocation, Request
from aiox_delegate.providers.transcript import SessionFile, Transcript

__all__ = ["EFFORTS", "Provider", "Transcript", "as_json", "home", "option"]


EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Provider(ABC):
    name: str
    executables: tuple[str, ...]  # The first that is on PATH replaces the invocation's argv[0].
    install_hint: str
    version_argv: tuple[str, ...] | None = None  # As in an invocation, argv[0] stands for the executable.
    sandbox_probe: tuple[str, ...] | None = None  # Exits 0 if the provider's own sandbox starts.
    prompt_limit: int | None = None  # In characters.
    resumes: bool = True
    newest_too_old: tuple[int, ...] = ()  # The last release that is known to lack an option that we pass.
    help_argv: tuple[str, ...] | None = None
    needed_flags: tuple[str, ...] = ()  # A release whose help lacks one of these is too old.
    efforts: tuple[str, ...] = ()  # The levels of reasoning effort that it takes.
    reports_tokens: bool = True
    reports_cost: bool = False
    reports_on_interrupt: bool = False  # After SIGINT it still says what it has spent.
    session_file: type[SessionFile] | None = None
    needs_session_id: bool = False  # It would name its conversation only at the end.

    @abstractmethod
    def invocation(self, request: Request) -> Invocation:
        """Raises InputError for an option that this provider cannot honour. Starts and writes nothing."""

    @abstractmethod
    def transcript(self) -> Transcript: ...

    def folder(self, request: Request) -> Path:
        """Where the CLI keeps its settings and its session files."""
        return home(request, f".{self.name}")

    def refuse(self, **options: object) -> None:
        """Raises if any of these options, which this provider has no way to honour, was given."""
        for name, value in options.items():
            if value:
                raise InputError(f"{self.name} cannot take --{name}", f"leave --{name} out, or use another provider")

    def effort(self, request: Request) -> str | None:
        """The level that was asked for. Some CLIs would pass an unknown one on, or drop it in silence."""
        if not request.effort:
            return None
        self.refuse(effort=not self.efforts)
        level = request.effort.strip().lower()
        if level not in self.efforts:
            raise InputError(f"{self.name} has no effort level {request.effort}", choose_from(level, self.efforts))
        return level


def option(flag: str, value: object) -> list[str]:
    """One argument, so that a value is never taken for an option. None if there is no value."""
    return [f"{flag}={value}"] if value else []


def as_json(value: object) -> str:
    try:
        return json.encode(value).decode()
    except UnicodeEncodeError as error:
        raise unfit_name(error) from error


def home(request: Request, default: str = "", variable: str = "") -> Path:
    """The folder that `variable` names, else `default` under the user's home."""
    if folder := request.environment.get(variable):
        return request.workdir / folder
    return Path(request.environment.get("HOME") or Path.home(), default)
