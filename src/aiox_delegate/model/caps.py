"""Caps on what a run or a batch may spend, and whether one is reached."""

import math
import re
from typing import Any, Protocol

from msgspec import Struct

from aiox_delegate.model import clock_times
from aiox_delegate.model.config import Amount, Duration, seconds
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Usage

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
    if moment := clock_times.next_time_of_day(deadline, now):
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
