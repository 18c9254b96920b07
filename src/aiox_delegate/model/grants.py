"""The settings with which a user gives checks more than the sandbox does. A review may name one as missing."""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.model.config import ReviewSettings

_NAMES = ("network", "env", "readable", "writable", "confine", "services")


def of(settings: ReviewSettings) -> dict[str, object]:
    return {name: getattr(settings, name) for name in _NAMES}


def taken_from(current: ReviewSettings, frozen: ReviewSettings) -> ReviewSettings:
    """The frozen settings, with the current grants."""
    return replace(frozen, **of(current), no_worse=current.no_worse)


def changes(old: ReviewSettings, new: ReviewSettings) -> Iterator[str]:
    for name in (*_NAMES, "no_worse"):
        value = getattr(new, name)
        if value != getattr(old, name):
            yield f"review.{name} was set to {json.dumps(value, ensure_ascii=False)}"


def withdrawn(settings: ReviewSettings) -> ReviewSettings:
    """For code that we have altered, which nobody meant to run. Services stay, since they live in the sandbox."""
    return replace(settings, network=False, env=(), readable=(), writable=(), confine=True)
