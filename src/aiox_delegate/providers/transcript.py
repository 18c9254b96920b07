"""Reading one call's events as they come, in bounded memory."""

from abc import ABC, abstractmethod
from typing import Any

from msgspec import ValidationError, convert
from msgspec.structs import astuple

from aiox_delegate.model.execution import Failure, Report, Request, Usage
from aiox_delegate.model.text import one_line, shorten
from aiox_delegate.providers.failures import classify, last_words

MOST_DENIED = 50
_SANDBOX_TOOLS = ("bwrap: ", "sandbox-exec: ")
_DETAILS = ("command", "file_path", "filePath", "path", "dir_path", "pattern", "url", "query")


class Transcript(ABC):
    """Follows one call's standard output."""

    def __init__(self) -> None:
        self.finished = False  # The final event was seen: a process that lingers can be ended.
        self.hopeless = False  # The provider keeps retrying what cannot succeed: end it now.
        self.message = ""
        self.session: str | None = None
        self.failure: Failure | None = None
        self.denied: list[str] = []
        self.usage = Usage()
        self._retried: Failure | None = None
        self._sandbox_error: str | None = None
        self._sandbox_works = False

    def feed(self, line: bytes) -> str | None:
        """Takes one line that starts with `{`, and gives it in readable form if it is worth showing."""
        import json

        text = line.decode(errors="replace")
        try:
            return self.event(json.loads(text))
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            return text.rstrip()

    @abstractmethod
    def event(self, event: dict[str, Any]) -> str | None: ...

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        """The outcome, given the ends of both streams and the `session_usage` of the call that was resumed."""
        usage, session_usage = self.split_usage(earlier if request.resume else Usage())
        failure = self._failure(request, exit_code, stdout, stderr)
        return Report(
            message=_encodable(self.message),
            session=self.session and _encodable(self.session),
            failure=failure and Failure(failure.kind, _encodable(failure.message)),
            denied=tuple(self.denied),
            usage=usage,
            session_usage=session_usage,
        )

    def split_usage(self, earlier: Usage) -> tuple[Usage, Usage]:
        """This call's usage, and what to remember for the next."""
        return self.usage, self.usage

    def _failure(self, request: Request, exit_code: int, stdout: str, stderr: str) -> Failure | None:
        if self._sandbox_error and not self._sandbox_works and request.sandbox != "danger-full-access":
            return Failure("sandbox", f"the sandbox cannot start: {self._sandbox_error}")
        if self.failure or (self.finished and not exit_code):
            return self.failure
        if self._retried:
            return self._retried
        plain = "\n".join(line for line in stdout.splitlines()[1:] if not line.startswith("{"))
        if words := last_words(stderr) or last_words(plain if "{" in stdout else stdout):
            return classify(words)
        ending = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
        return Failure("other", f"the executor {ending}" + ("" if self.finished else " before its final event"))

    def say(self, text: str) -> str | None:
        self._retried = None
        if not text.strip():
            return None
        self.message = text
        return text

    def deny(self, action: str) -> str:
        action = one_line(shorten(action, 200))
        if action not in self.denied and len(self.denied) < MOST_DENIED:
            self.denied.append(action)
        return f"denied: {action}"

    def fail(self, message: str, status: object = None) -> str:
        self.failure = classify(message, status)
        return f"failed: {self.failure.message}"

    def retry(self, message: str, status: object = None) -> Failure:
        """Notes an error that the provider may get over. It is the reason if nothing better follows."""
        self._retried = classify(message, status)
        return self._retried

    def ran(self, output: str, failed: bool) -> None:
        """Notes a sandboxed command. If any got through, a sandbox tool's complaint is the project's own."""
        self._retried = None
        if failed and output.startswith(_SANDBOX_TOOLS):
            self._sandbox_error = shorten(output.partition("\n")[0], 300)
        else:
            self._sandbox_works = True


def action(tool: str, arguments: object) -> str:
    """A tool call in one short line."""
    known = arguments if isinstance(arguments, dict) else {}
    detail = next((known[key] for key in _DETAILS if key in known), "")
    return one_line(shorten(f"{tool} {detail}".strip(), 300))


def counted(input_tokens: object = None, output_tokens: object = None, cost_usd: object = None) -> Usage:
    """Figures from an event. If one is not a number, none is trusted."""
    figures = {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost_usd": cost_usd}
    try:
        return convert(figures, Usage)
    except ValidationError:
        return Usage()


def plus(first: Usage, second: Usage) -> Usage:
    pairs = zip(astuple(first), astuple(second), strict=True)
    return Usage(*(a if b is None else b if a is None else a + b for a, b in pairs))


def since(total: Usage, earlier: Usage) -> tuple[Usage, Usage]:
    """Splits running totals as `split_usage` does. A total that fell was started afresh."""
    pairs = list(zip(astuple(total), astuple(earlier), strict=True))
    own = (now if now is None or before is None or now < before else round(now - before, 9) for now, before in pairs)
    return Usage(*own), Usage(*(before if now is None else now for now, before in pairs))


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file can hold."""
    return text.encode(errors="replace").decode()
