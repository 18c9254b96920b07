"""What every provider has: a way to start it, and a reader for its output."""

import json
from abc import ABC, abstractmethod
from typing import Any

from aiox_delegate.model.execution import Failure, Invocation, Report, Request, Usage


class Transcript(ABC):
    """Follows one call's standard output, in bounded memory."""

    def __init__(self) -> None:
        self.finished = False  # The final event was seen: a process that lingers can be ended.
        self.hopeless = False  # The provider keeps retrying what cannot succeed: end it now.
        self.message = ""
        self.session: str | None = None
        self.failure: Failure | None = None
        self.denied: list[str] = []
        self.usage = Usage()

    def feed(self, line: bytes) -> str | None:
        """Takes one line that starts with `{`, and gives it in readable form if it is worth showing."""
        try:
            return self.event(json.loads(line.decode(errors="replace")))
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            return line.decode(errors="replace")

    @abstractmethod
    def event(self, event: dict[str, Any]) -> str | None: ...

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        """The outcome, given the ends of both streams and the `session_usage` of the call that was resumed."""
        failure = self.failure
        if failure is None and (exit_code or not self.finished):
            failure = Failure("other", stderr.strip()[-500:] or f"exited with {exit_code} before its final event")
        return Report(message=self.message, session=self.session, failure=failure, usage=self.usage)


class Provider(ABC):
    name: str
    executables: tuple[str, ...]  # The first that is on PATH replaces the invocation's argv[0].
    install_hint: str
    prompt_limit: int | None = None  # In characters.
    resumes: bool = True

    @abstractmethod
    def invocation(self, request: Request) -> Invocation:
        """Raises InputError for an option that this provider cannot honour. Starts and writes nothing."""

    @abstractmethod
    def transcript(self) -> Transcript: ...
