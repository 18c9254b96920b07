"""Sorting a provider's complaint into the class that decides what happens next."""

import re
import time

from aiox_delegate.model import clock_times
from aiox_delegate.model.execution import Failure, FailureClass
from aiox_delegate.model.text import shorten, uncoloured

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


def classify(message: str, status: object = None, now: float | None = None) -> Failure:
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
        seconds = clock_times.span(rest)
        moment = clock_times.moment(rest, now) if seconds is None else now + seconds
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
