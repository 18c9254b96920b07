"""Reading one call's events, and the CLI's own session file, as they grow and in bounded memory.

A complaint among them is sorted into the class that decides what happens next.
"""

import glob
import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import ValidationError, convert
from msgspec.structs import astuple, replace

from aiox_delegate.model import times
from aiox_delegate.model.execution import Failure, FailureClass, Report, Request, Usage, greater, total
from aiox_delegate.model.text import one_line, shorten, uncoloured

MAX_EVENT_BYTES = 8 * 1024 * 1024
MOST_DENIED = 50
_MOST_OPEN_CALLS = 100
_SANDBOX_TOOLS = ("bwrap: ", "sandbox-exec: ")
_DETAILS = ("command", "file_path", "filePath", "path", "dir_path", "pattern", "url", "query")
_MALFORMED = (ValueError, RecursionError, LookupError, TypeError, AttributeError)

# Each sign is a phrase, since a single word such as "billing" or "authentication" may be the subject of the work.
# The first match wins: a spent quota also comes as a 429, and a refused key also ends a stream.
_SIGNS: dict[FailureClass, tuple[str, ...]] = {
    "sandbox": (r"bwrap: |sandbox-exec: ", r"sandbox (?:is )?(?:required|unavailable|failed|not available)"),
    "context": (
        r"ran out of room|(?:prompt|input|conversation) is too long|context.length.exceeded|contextoverflow",
        r"exceeds? (?:the |its |your )?(?:\S+ ){0,2}context (?:window|length|limit)|maximum context length",
        r"context window (?:is full|exceeded|will overflow)|token count .{0,30}exceeds the",
    ),
    "quota": (
        r"(?:hit|reached|exceeded|exhausted) your (?!rate)(?:\S+ ){0,3}(?:limit|cap|capacity|quota|allowance)\b"
        r"(?!.{0,300}per.?minute)",
        r"(?:usage|spend|spending|session|hour|daily|weekly|monthly).(?:limit|cap).(?:has been |is |was )?"
        r"(?:reached|exceeded)",
        r"credit balance|out of (?:\w+ ){0,2}(?:credits|usage)|insufficient.(?:quota|credit|balance|fund)",
        r"billing.(?:error|hard.limit)|daily quota|payment required|have no quota|status 402",
        r"quota.(?:exceeded|exhausted)(?!.{0,200}per.?minute)",
    ),
    "rate-limit": (
        r"rate.?limit(?:ed|.?error|.(?:is |was )?(?:reached|exceeded|hit))|^rate_limit|(?:a|the|your) rate limit[.,]",
        r"too many requests|overloaded(?:_error|\W*(?:$|status|please|try))|high demand|(?:is|are) at capacity",
        r"resource.(?:has been )?exhausted|(?:requests|tokens).per.?min|status (?:429|529)",
    ),
    "authentication": (
        r"unauthori[sz]ed\W*(?:$|status)|unauthorized:|unauthenticated\W*(?:$|status)|^authentication:",
        r"authentication.?(?:failed|error|required)|(?:failed|unable) to authenticate|no authentication|auth method",
        r"(?:invalid|incorrect|missing|no|expired) (?:\S+ )?(?:x-)?api.?key|api.?key (?:is )?(?:not|invalid|missing)",
        r"(?:missing|specify the) .{0,30}_api_key|not logged in|(?:log|sign) ?in again|run /login",
        r"refresh token (?:has|was|is)|status 40[13]",
    ),
    "network": (
        r"econn|enotfound|etimedout|eai_again|connection (?:refused|reset|error|failed|closed)|fetch failed",
        r"(?:unable to|cannot|could not|failed to) connect|waiting for network|network error|stream disconnected",
        r"error sending request|request timed out|no running ollama|status 5\d\d",
    ),
}
_STATUS = r"\b(?:status|code|error|http)[\s:\"=(]{1,4}(\d{3})\b|\b(40[13])(?= (?:unauthorized|forbidden))"
_PATH = r"(?:/[\w.~-]+){2,}"  # A folder may be called anything.
_NOISE = r"\s+\d+: |stack backtrace|\s+at |\W*$|\W*warn(?:ing)?\b|note: |Node\.js v|For more information|Usage: "
_RESET = r"(?i)\b(?:try again|retry|resets?|renews?|regain access|available again)\b:? (?:(?:in|after|at|on) )?"
_RESET_STAMP = r"limit reached\|(\d{10})\b"
_LONGEST_RATE_LIMIT = 600  # A limit that lasts longer than this many seconds is a spent plan.


class Transcript(ABC):
    """Follows one call's standard output."""

    watched_prefix: bytes | None = None

    def __init__(self) -> None:
        self.finished = False  # The final event was seen: a process that lingers can be ended.
        self.hopeless = False  # The provider keeps retrying what cannot succeed: end it now.
        self.hopeless_at: float | None = None  # The same, if nothing more is heard by this monotonic time.
        self.out_of_budget = False  # The provider stopped itself at `Request.budget_usd`.
        self.progressed = False
        self.may_be_done = False  # The model's last act was to speak, and not to call a tool.
        self.so_far = Usage()  # Of this call, by its events and its session file.
        self.is_unpriced = False  # A provider that reports cost knows no price for this model.
        self.message = ""
        self.session: str | None = None
        self.failure: Failure | None = None
        self.denied: list[str] = []
        self.usage = Usage()  # As the provider gave it at the end.
        self.last_error: Failure | None = None  # An error that no activity has followed yet.
        self._calls: dict[object, str] = {}
        self.sandbox_error: str | None = None
        self.sandbox_works = False

    def feed(self, line: bytes) -> str | None:
        """Takes one line that starts with `{`, and gives it in readable form if it is worth showing."""
        text = line.decode(errors="replace")
        try:
            return self.event(json.loads(text))
        except _MALFORMED:
            return text.rstrip()

    @abstractmethod
    def event(self, event: dict[str, Any]) -> str | None: ...

    def complaint(self, line: str) -> None:
        """Takes one line of standard error that starts with `watched_prefix`."""
        raise NotImplementedError

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        """The outcome, given the ends of both streams and the `session_usage` of the call that was resumed."""
        usage, session_usage = self.split_usage(earlier if request.resume else Usage())
        failure = self._failure(request, exit_code, stdout, stderr)
        return Report(
            message=_encodable(self.message),
            session=self.session and _encodable(self.session),
            failure=failure and replace(failure, message=_encodable(failure.message)),
            denied=tuple(self.denied),
            progressed=self.progressed,
            usage=greater(usage, self.so_far),
            session_usage=session_usage,
        )

    def split_usage(self, earlier: Usage) -> tuple[Usage, Usage]:
        """This call's usage, and what to remember for the next."""
        return self.usage, self.usage

    def split_running_total(self, earlier: Usage) -> tuple[Usage, Usage]:
        """`split_usage` for a CLI that ends with the conversation's total, and whose session file misses nothing."""
        if self.usage == Usage():
            return self.so_far, total([earlier, self.so_far])
        own, remembered = since(self.usage, earlier)
        return (self.so_far if self.so_far.tokens else own), remembered

    def _failure(self, request: Request, exit_code: int, stdout: str, stderr: str) -> Failure | None:
        if self.sandbox_error and not self.sandbox_works and request.sandbox != "danger-full-access":
            return Failure("sandbox", f"the sandbox cannot start: {self.sandbox_error}")
        if self.failure or (self.finished and not exit_code):
            return self.failure
        return self.last_error or self._failure_in_output(stdout, stderr) or self._unexplained_failure(exit_code)

    def _failure_in_output(self, stdout: str, stderr: str) -> Failure | None:
        words = last_words(stderr)
        if words:
            return classify_failure(words)
        words = last_words(_without_events(stdout))
        if not words:
            return None
        # Once work has begun, standard output holds the executor's words, which say nothing about the provider.
        if self.progressed or self.session:
            return Failure("other", words)
        return classify_failure(words)

    def _unexplained_failure(self, exit_code: int) -> Failure:
        ending = f"was ended by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"
        if not self.finished:
            ending += " before its final event"
        return Failure("other", f"the executor {ending}")

    def say(self, text: str) -> str | None:
        self.last_error = None
        if not text.strip():
            return None
        self.message = text
        self.progressed = self.may_be_done = True
        return text

    def calls(self, call_id: object, shown: str) -> str:
        """Remembers a tool call for a while, since its result does not say what it was."""
        self.last_error = None
        self.progressed, self.may_be_done = True, False
        self._calls[call_id] = shown
        if len(self._calls) > _MOST_OPEN_CALLS:
            del self._calls[next(iter(self._calls))]
        return shown

    def tool_failed(self, call_id: object, message: str, denied: bool) -> str:
        shown = self._calls.pop(call_id, "a tool")
        return self.deny(shown) if denied else f"{shown}: {one_line(shorten(message, 300))}"

    def deny(self, action: str) -> str:
        action = one_line(shorten(action, 200))
        if action not in self.denied and len(self.denied) < MOST_DENIED:
            self.denied.append(action)
        return f"denied: {action}"

    def fail(self, message: str, status: object = None) -> str:
        repeats_executor = status is None and self.message.strip() and self.message.strip() in message
        self.failure = (
            Failure("other", shorten(message, 1000)) if repeats_executor else classify_failure(message, status)
        )
        return f"failed: {self.failure.message}"

    def retry(self, message: str, status: object = None) -> Failure:
        """Notes an error that the provider may get over. It is the reason if nothing better follows."""
        self.last_error = classify_failure(message, status)
        return self.last_error

    def ran(self, output: str, failed: bool) -> None:
        """Notes a sandboxed command. If any got through, a sandbox tool's complaint is the project's own."""
        self.last_error = None
        self.progressed = True
        if failed and output.startswith(_SANDBOX_TOOLS):
            self.sandbox_error = shorten(output.partition("\n")[0], 300)
        else:
            self.sandbox_works = True


class SessionFile(ABC):
    """A CLI's own record of a conversation. It has each answer's usage at once, and outlasts a killed call."""

    pattern: str  # From the CLI's folder, with `{id}` for the conversation's.
    markers: tuple[bytes, ...]  # A line with none of these is not worth parsing.

    def __init__(self, folder: Path, session: str) -> None:
        self.folder, self.session = folder, session
        self.answers: dict[object, Usage] = {}  # By their ids, since a file may repeat an answer.
        self.lacks_cost = False  # An answer has come since the file last gave the cost.
        self._read_up_to: dict[Path, int] = {}

    @abstractmethod
    def entry(self, entry: dict[str, Any]) -> None: ...

    @property
    def is_found(self) -> bool:
        return bool(self._read_up_to)

    def search(self, session: str) -> None:
        """Looks for the files of this conversation, or of one that it has started."""
        with suppress(OSError, ValueError):
            for path in self.folder.glob(self.pattern.format(id=glob.escape(session))):
                self._read_up_to.setdefault(path, 0)

    def read(self) -> Usage:
        """All that the conversation has used. Only what is new in its files is parsed."""
        done: set[Path] = set()
        while path := next((path for path in self._read_up_to if path not in done), None):  # An entry may add one.
            done.add(path)
            for line in self._new_lines(path):
                if any(marker in line for marker in self.markers):
                    with suppress(*_MALFORMED):
                        self.entry(json.loads(line))
        return total(self.answers.values())

    def _new_lines(self, path: Path) -> Iterator[bytes]:
        if not path.is_file():
            return
        with suppress(OSError), path.open("rb") as file:
            file.seek(self._read_up_to[path])
            while line := file.readline(MAX_EVENT_BYTES):
                if not line.endswith(b"\n") and len(line) < MAX_EVENT_BYTES:
                    return  # It is still being written.
                self._read_up_to[path] += len(line)
                yield line


def action(tool: str, arguments: object) -> str:
    """A tool call in one short line."""
    known = arguments if isinstance(arguments, dict) else {}
    detail = next((known[key] for key in _DETAILS if key in known), "")
    return one_line(shorten(f"{tool} {detail}".strip(), 300))


def exited(code: object, output: str) -> str | None:
    """A failed command in one short line."""
    return f"exit {code}: {one_line(output.strip()[-300:])}" if code else None


def counted(input_tokens: object = None, output_tokens: object = None, cost_usd: object = None) -> Usage:
    """Figures from an event. If one is not a number, none is trusted."""
    figures = {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost_usd": cost_usd}
    try:
        usage = convert(figures, Usage)
    except ValidationError:
        return Usage()
    return usage if all(0 <= (figure or 0) < 2**63 for figure in astuple(usage)) else Usage()  # NaN fails too.


def since(totals: Usage, earlier: Usage) -> tuple[Usage, Usage]:
    """Splits running totals as `split_usage` does. A total that fell was started afresh."""
    own, remembered = [], []
    for now, before in zip(astuple(totals), astuple(earlier), strict=True):
        continues = now is not None and before is not None and now >= before
        own.append(round(now - before, 9) if continues else now)
        remembered.append(before if now is None else now)
    return Usage(*own), Usage(*remembered)


def _without_events(stdout: str) -> str:
    if "{" not in stdout:
        return stdout
    whole_lines = stdout.splitlines()[1:]  # The kept end of the stream may begin in the middle of an event.
    return "\n".join(line for line in whole_lines if not line.startswith("{"))


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which no file can hold."""
    return text.encode(errors="replace").decode()


def classify_failure(message: str, status: object = None, now: float | None = None) -> Failure:
    """Classifies a provider's own complaint. `status` is the HTTP status, where it is given apart from the text."""
    message = shorten(message.strip(), 1000)
    kind = _kind(message, status)
    if kind not in ("quota", "rate-limit"):
        return Failure(kind, message)
    now = now or time.time()
    resets_at = _reset_time(message, now)
    if resets_at and resets_at - now > _LONGEST_RATE_LIMIT:
        kind = "quota"
    return Failure(kind, message, resets_at)


def _kind(message: str, status: object) -> FailureClass:
    without_paths = re.sub(_PATH, "", message.lower())
    text = re.sub(_STATUS, r"status \1\2", f"{without_paths} status {status}")
    for kind, signs in _SIGNS.items():
        if any(re.search(sign, text) for sign in signs):
            return kind
    return "other"


def _reset_time(message: str, now: float) -> float | None:
    if stamp := re.search(_RESET_STAMP, message):
        return float(stamp[1])
    for lead in re.finditer(_RESET, message):
        rest = message[lead.end() :][:80]
        seconds = times.time_span(rest)
        moment = times.clock_moment(rest, now) if seconds is None else now + seconds
        if moment:
            return moment
    return None


def last_words(stream: str) -> str:
    """The last error in a stream, else its end. Stack frames and warnings count only if they are all there is."""
    lines = uncoloured(stream[-20_000:]).splitlines()
    telling = [line for line in lines if not re.match(_NOISE, line, re.IGNORECASE)] or lines
    recent = telling[-10:]
    chosen = recent[-3:]
    for number, line in enumerate(recent):
        if re.match(r"\W*\w*error\b", line, re.IGNORECASE):
            chosen = recent[number : number + 3]
    return " ".join(shorten(line.strip(), 300) for line in chosen).strip()
