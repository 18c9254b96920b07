"""The settings of `.aiox/config.yaml`, with their defaults."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import CustomProvider, Sandbox

Duration = float | str
Amount = int | float | str  # Such as 20, `$7.50` or `500k`.

AUTO_JUDGE, NO_JUDGE = "auto", "none"  # Any other `review.judge` names a provider.

# With these a user gives checks more than the sandbox does. A review may name one as missing.
_GRANTS = ("network", "env", "readable", "writable", "confine", "services")


class Dev(Struct, frozen=True):
    execution_mode: Literal["native", "delegate"] = "native"
    delegate_to: str = "codex"
    auto_review: bool = True
    accepted_status: str = "Ready for Review"


class Executors(Struct, frozen=True):
    enabled: bool = False
    default_sandbox: Sandbox = "workspace-write"
    run_dir: str = ".aiox/external-runs"
    timeout: Duration = "2h"
    idle_timeout: Duration = 0
    fallback: tuple[str, ...] = ()
    max_cost: Amount | None = None
    max_tokens: Amount | None = None
    deadline: Duration | None = None
    max_wait: Duration = "6h"  # How long a run may wait for a usage limit to reset.
    on_done: str | None = None
    max_depth: Annotated[int, Meta(ge=1)] = 2


class ChecklistEntry(Struct, frozen=True):
    id: str | None = None
    text: str | None = None
    command: str | None = None


class ReviewSettings(Struct, frozen=True):
    checks: tuple[str, ...] = ()
    no_worse: tuple[str, ...] = ()  # The checks that already fail, and are held only to no new failure.
    services: tuple[str, ...] = ()  # Each starts a server in the checks' sandbox, and returns when that is ready.
    check_timeout: Duration = "20m"
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    network: bool | None = None  # If this is None, checks have the network if the executor had it.
    confine: bool = True
    protected: tuple[str, ...] = ()  # Beyond the standing list.
    judge: str | None = None
    checklist: tuple[str | ChecklistEntry, ...] = ()


class ScopeSettings(Struct, frozen=True):
    default: tuple[str, ...] = ()  # The scope of a task that names no allowed path.
    always: tuple[str, ...] = ()  # Allowed beside any scope.


class WorktreeSettings(Struct, frozen=True):
    setup: tuple[str, ...] = ()


class Config(Struct, frozen=True):
    dev: Dev = Dev()
    external_executors: Executors = Executors()
    review: ReviewSettings = ReviewSettings()
    scope: ScopeSettings = ScopeSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    providers: dict[str, CustomProvider] = {}


def seconds(duration: Duration, name: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", str(duration).strip().lower())
    if not found:
        raise InputError(f"{name}: {duration} is not a duration", "give seconds, or a form such as 10m or 2h")
    return float(found[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[found[2]]


def grants_of(settings: ReviewSettings) -> dict[str, object]:
    return {name: getattr(settings, name) for name in _GRANTS}


def with_grants_of(current: ReviewSettings, frozen: ReviewSettings) -> ReviewSettings:
    """The frozen settings, with the current grants."""
    return replace(frozen, **grants_of(current), no_worse=current.no_worse)


def changed_grants(old: ReviewSettings, new: ReviewSettings) -> Iterator[str]:
    for name in (*_GRANTS, "no_worse"):
        value = getattr(new, name)
        if value != getattr(old, name):
            yield f"review.{name} was set to {json.dumps(value, ensure_ascii=False)}"


def without_grants(settings: ReviewSettings) -> ReviewSettings:
    """For code that we have altered, which nobody meant to run. Services stay, since they live in the sandbox."""
    return replace(settings, network=False, env=(), readable=(), writable=(), confine=True)
