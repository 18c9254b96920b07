"""The settings with which a user gives checks more than the sandbox does. A review may name one as missing."""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.model.config import ReviewSettings

_NAMES = ("network", "env", "readable", "writable", "confine")


def of(settings: ReviewSettings) -> dict[str, object]:
    return {name: getattr(settings, name) for name in _NAMES}


def taken_from(current: ReviewSettings, frozen: ReviewSettings) -> ReviewSettings:
    """The frozen settings, with the current grants."""
    return replace(frozen, **of(current))


def changes(old: ReviewSettings, new: ReviewSettings) -> Iterator[str]:
    before = of(old)
    for name, value in of(new).items():
        if value != before[name]:
            yield f"review.{name} was set to {json.dumps(value, ensure_ascii=False)}"
