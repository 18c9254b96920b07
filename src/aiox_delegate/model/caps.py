"""Caps on what a run or a batch may spend, and the ledger of what it has spent."""

import math
import re
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from aiox_delegate.model.config import Amount, Duration, seconds
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Failure, Usage, less, total
from aiox_delegate.model.times import next_time_of_day

_ROUNDING_USD = 1e-8

_DOLLARS = r"\$?\s?(\d{1,12}(?:\.\d*)?|\.\d+)\s?(?:\$|usd)?"
_TOKENS = r"(\d{1,15}(?:\.\d+)?)\s?([km]?)"
_THOUSANDS_SEPARATOR = r"(?<=\d)[,_](?=\d{3}\b|\d{3}_)"
_MULTIPLES = {"": 1, "k": 1000, "m": 1_000_000}


class Wanted(Protocol):
    """Caps as the options or the settings state them."""

    @property
    def max_cost(self) -> Amount | None: ...

    @property
    def max_tokens(self) -> Amount | None: ...

    @property
    def deadline(self) -> Duration | None: ...


class Caps(Struct, frozen=True, kw_only=True):
    cost_usd: float | None = None
    tokens: int | None = None
    deadline: str | None = None  # As it was given, so that a later start can count it anew.
    started_at: float = 0.0  # When a person last started or continued the work, in seconds since the epoch.
    ends_at: float | None = None

    @property
    def limits_usage(self) -> bool:
        return self.cost_usd is not None or self.tokens is not None

    @property
    def as_usage(self) -> Usage:
        return Usage(input_tokens=self.tokens, cost_usd=self.cost_usd)

    def reached(self, used: Usage) -> str | None:
        """Names the cap on cost or tokens that leaves no room for another call."""
        cost = used.cost_usd or 0
        if self.cost_usd is not None and cost >= self.cost_usd:
            return f"the cap of {dollars(self.cost_usd)} (--max-cost) is reached, with {dollars(cost)} spent"
        if self.tokens is not None and used.tokens >= self.tokens:
            return f"the cap of {self.tokens:,} tokens (--max-tokens) is reached, with {used.tokens:,} used"
        return None

    def overdue(self, now: float) -> str | None:
        if self.ends_at is not None and now >= self.ends_at:
            return f"the deadline (--deadline {self.deadline}) has passed"
        return None


def renewed(caps: Caps, wanted: Wanted, now: float) -> Caps:
    """The caps for work that starts now. Each wanted cap replaces the old one, and the deadline counts from now."""
    cost_usd, tokens, deadline = caps.cost_usd, caps.tokens, caps.deadline
    if wanted.max_cost is not None:
        cost_usd = None if _lifts(wanted.max_cost) else _cost(wanted.max_cost)
    if wanted.max_tokens is not None:
        tokens = None if _lifts(wanted.max_tokens) else _tokens(wanted.max_tokens)
    if wanted.deadline is not None:
        deadline = None if _lifts(wanted.deadline) else str(wanted.deadline)
    ends_at = None if deadline is None else _end(deadline, now)
    return Caps(cost_usd=cost_usd, tokens=tokens, deadline=deadline, started_at=now, ends_at=ends_at)


def given(wanted: Wanted) -> dict[str, Any]:
    """Those that are stated, by the names of their options."""
    stated = {"max_cost": wanted.max_cost, "max_tokens": wanted.max_tokens, "deadline": wanted.deadline}
    return {name: value for name, value in stated.items() if value is not None}


def at_launch(settings: Wanted, options: Wanted, now: float) -> Caps:
    return renewed(renewed(Caps(), settings, now), options, now)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or round(amount, 2) == amount else f"${amount:.4f}"


def _lifts(wanted: Amount | Duration) -> bool:
    return str(wanted).strip().lower() == "none"


def _digits(amount: Amount) -> str:
    written = f"{amount:f}" if isinstance(amount, float) else str(amount)
    return re.sub(_THOUSANDS_SEPARATOR, "", written.strip().lower())


def _cost(amount: Amount) -> float:
    found = re.fullmatch(_DOLLARS, _digits(amount))
    if not found or not float(found[1]):
        raise InputError(f"--max-cost: {amount} is not an amount above zero", "give US dollars, such as 20 or 7.50")
    return float(found[1])


def _tokens(amount: Amount) -> int:
    found = re.fullmatch(_TOKENS, _digits(amount))
    count = float(found[1]) * _MULTIPLES[found[2]] if found else 0
    if count < 1 or not math.isclose(count, round(count)):
        hint = "give a whole number, or a form such as 500k or 2M"
        raise InputError(f"--max-tokens: {amount} is not a number of tokens above zero", hint)
    return round(count)


def _end(deadline: str, now: float) -> float:
    if moment := next_time_of_day(deadline, now):
        return moment
    hint = "give a duration such as 90m or 8h, or a time of day such as 07:30"
    if re.fullmatch(r"0\d{3}", deadline.strip()):
        raise InputError(f"--deadline: {deadline} may be seconds or a time of day", hint)
    try:
        span = seconds(deadline, "--deadline")
    except InputError as error:
        raise InputError(error.message, hint) from error
    if not span:
        raise InputError(f"--deadline: {deadline} leaves no time", hint)
    return now + span


class Limit(Struct, frozen=True):
    failure: Failure
    met_at: float


class OpenCall(Struct, frozen=True, kw_only=True):
    """A call under way, with all that it takes to count it without its caller."""

    mark: str  # In the environment of its processes.
    run: str
    provider: str
    folder: Path  # Where the provider's session files are.
    cap: Usage
    session: str | None = None
    before: Usage = Usage()  # What the conversation's file held when the call began.
    booked: Usage = Usage()

    def lacks_capped_figure(self) -> bool:
        return bool((self.cap.tokens and not self.booked.tokens) or (self.cap.cost_usd and not self.booked.cost_usd))


class Ledger(Struct):
    used: dict[str, Usage] = {}  # By the name of the run for which the calls were made.
    granted: dict[str, float] = {}  # The dollars that each call under way may still spend, by the same names.
    limits: dict[str, Limit] = {}  # By `PROVIDER` or `PROVIDER:MODEL`.
    calls: dict[str, OpenCall] = {}  # By their marks.
    presumed: Usage = Usage()  # For calls whose usage could not be learnt. It counts towards caps, and is never shown.

    @property
    def charged(self) -> Usage:
        return total([*self.used.values(), self.presumed])

    def add(self, run: str, usage: Usage) -> None:
        self.used[run] = total([self.used.get(run, Usage()), usage])

    def book(self, call: OpenCall) -> None:
        self.add(call.run, less(call.booked, self.calls.get(call.mark, call).booked))
        self.calls[call.mark] = call

    def close(self, call: OpenCall, *, did_work: bool) -> None:
        self.book(call)
        del self.calls[call.mark]
        if did_work and call.lacks_capped_figure():
            self.presume(call.cap)

    def presume(self, cap: Usage) -> None:
        """Unknown usage is not free. It takes all that is left, so only a higher cap lets the work go on."""
        charged = self.charged
        tokens = max(0, cap.tokens - charged.tokens)
        cost = cap.cost_usd and max(0.0, cap.cost_usd - (charged.cost_usd or 0) + _ROUNDING_USD)
        self.presumed = total([self.presumed, Usage(input_tokens=tokens, cost_usd=cost)])
