"""Sorting a provider's complaint into the class that decides what happens next."""

import re

from aiox_delegate.model.execution import Failure, FailureClass
from aiox_delegate.model.text import shorten, uncoloured

# The first match wins: a spent quota also comes as a 429, and a refused key also ends a stream.
_SIGNS: dict[FailureClass, str] = {
    "sandbox": r"bwrap: |sandbox-exec: |sandbox (?:is )?(?:required|unavailable|failed|not available)",
    "quota": r"usage limit|hit your \w* ?limit|credit balance|out of credits|insufficient.(?:quota|credit|balance|fund)"
    r"|billing|daily quota|payment required|quota (?:exceeded|exhausted)(?!.{0,200}per.?minute)|status 402",
    "rate-limit": r"rate.?limit|too many requests|overloaded|high demand|resource.exhausted|per.?minute"
    r"|status (?:429|529)",
    "authentication": r"unauthori[sz]ed|unauthenticated|authenticat|auth method|api.?key|not logged in"
    r"|(?:log|sign) ?in again|/login|refresh token|status 40[13]",
    "network": r"econn|enotfound|etimedout|eai_again|connection (?:refused|reset|error|failed|closed)|fetch failed"
    r"|(?:unable to|cannot|could not|failed to) connect|waiting for network|network error|stream disconnected"
    r"|error sending request|request timed out|no running ollama|status 5\d\d",
}
_STATUS = r"\b(?:status|code|error|http)[\s:\"=(]{1,4}(\d{3})\b"
_PATH = r"(?:/[\w.~-]+){2,}"  # A folder may be called anything.
_NOISE = r"\s+\d+: |stack backtrace|\s+at |\W*$|\W*warn(?:ing)?\b|note: |Node\.js v|For more information|Usage: "


def classify(message: str, status: object = None) -> Failure:
    """`status` is the HTTP status, where the provider gives it apart from the text."""
    message = shorten(message.strip(), 1000)
    text = re.sub(_STATUS, r"status \1", f"{re.sub(_PATH, '', message.lower())} status {status}")
    return Failure(next((kind for kind, signs in _SIGNS.items() if re.search(signs, text)), "other"), message)


def last_words(stream: str) -> str:
    """The last error in a stream, else its end. Stack frames and warnings count only if they are all there is."""
    lines = uncoloured(stream[-20_000:]).splitlines()
    telling = [line for line in lines if not re.match(_NOISE, line, re.IGNORECASE)] or lines
    errors = [number for number, line in enumerate(telling) if re.match(r"\W*\w*error\b", line, re.IGNORECASE)]
    chosen = telling[errors[-1] :][:3] if errors and errors[-1] >= len(telling) - 10 else telling[-3:]
    return " ".join(shorten(line.strip(), 300) for line in chosen).strip()
