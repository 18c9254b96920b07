"""What to do after an attempt that failed."""

import hashlib
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from aiox_delegate.model.execution import FailureClass
from aiox_delegate.model.review import Finding
from aiox_delegate.model.task import Retry

STUCK_AFTER = 3
RATE_LIMIT_BACKOFF = Retry(0, "exponential", 5.0)
LONGEST_PAUSE = 600.0
# The rules of findings that lie with the machine or the configuration, so that no attempt is spent on them.
SETUP_RULES = ("check-cannot-start", "check-denied")
# Durations, clock times, addresses, long numbers and temporary names differ between runs of one and the same failure.
_NOISE = r"\d[\d.]*\s?(?:[mµn]?s|sec\w*)\b|\d+\.\d+|\d+:\d\d:\d\d|0x[0-9a-f]+|\d{5,}|/(?:tmp|var/folders)/\S+"


class AttemptSummary(Struct, frozen=True, kw_only=True):
    """An entry of `recovery/attempts.json`."""

    attempt: int
    run: str
    run_dir: str
    provider: str
    status: str
    verdict: str | None
    failure: FailureClass | None
    failures: int
    checks_ran: bool
    findings: tuple[str, ...]
    signature: str
    diff: str  # What this attempt alone changed.
    checkpoint: str  # A ref to the tree that it left.


class NextStep(Struct, frozen=True):
    action: Literal["stop", "block", "cap", "retry", "hand-over"]
    why: str
    pause: float = 0.0
    lacks_setup: bool = False


BLOCKED_BY_SETUP = NextStep(
    "block",
    "the cause lies with this machine or the configuration, so another attempt would not help",
    lacks_setup=True,
)


def without_noise(text: str) -> str:
    return re.sub(_NOISE, "", text)


def signature(findings: Sequence[Finding]) -> str:
    lines = sorted(f"{each.item} {each.path} {without_noise(each.message + each.detail)}" for each in findings)
    return hashlib.sha256(ascii(lines).encode()).hexdigest()[:16]


def best(attempts: Sequence[AttemptSummary]) -> AttemptSummary:
    """Fewest failures among those that got as far as the checks; the later of equals."""
    return min(attempts, key=lambda each: (each.status == "failed", not each.checks_ran, each.failures, -each.attempt))


def are_about_setup(failures: Sequence[Finding]) -> bool:
    return all(each.rule in SETUP_RULES for each in failures)


def next_step(
    attempts: Sequence[AttemptSummary],
    *,
    streak_from: int,
    last_attempt: int | None,
    retry: Retry | None,
    fallback: str | None,
) -> NextStep:
    """For an attempt, the last in `attempts`, that left something failing."""
    current = attempts[-1]
    if current.failure in ("authentication", "quota"):
        return _after_refusal(current, fallback, may_retry=bool(last_attempt))
    if last_attempt is None or current.failure == "sandbox":
        return NextStep("stop", f"attempt {current.attempt} failed, and the run makes no further attempt")
    streak = [each for each in attempts if each.attempt >= streak_from]
    offer = f"the best checkpoint is attempt {best(attempts).attempt}"
    if _is_stuck(streak, current):
        return NextStep("block", f"stuck: {STUCK_AFTER} attempts in a row had the same findings; {offer}")
    if current.attempt >= last_attempt:
        return NextStep("block", f"the attempts are spent ({len(streak)}); {offer}")
    pause = _pause(len(streak), retry, current.failure)
    return NextStep("retry", f"attempt {current.attempt} failed: trying again in {pause:g} s", pause)


def _after_refusal(current: AttemptSummary, fallback: str | None, *, may_retry: bool) -> NextStep:
    """The provider refused the login, or has no quota left, so only another provider can go on."""
    problem = f"{current.provider} hit a failure of {current.failure}"
    if fallback:
        return NextStep("hand-over", f"{problem}: handing over to {fallback}")
    return NextStep("block" if may_retry else "stop", f"{problem}, so another attempt would not help")


def _is_stuck(streak: Sequence[AttemptSummary], current: AttemptSummary) -> bool:
    alike = [each for each in streak[-STUCK_AFTER:] if each.signature == current.signature]
    return len(alike) == STUCK_AFTER and current.failure != "rate-limit"


def _pause(failures: int, retry: Retry | None, failure: FailureClass | None) -> float:
    pause = retry.pause(failures) if retry else 0.0
    if failure == "rate-limit":
        pause = max(pause, RATE_LIMIT_BACKOFF.pause(failures))
    return min(pause, LONGEST_PAUSE)
