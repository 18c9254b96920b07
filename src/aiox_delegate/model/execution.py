"""What a provider is asked for, how it says to start it, and what it reports while it works."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple

Sandbox = Literal["read-only", "workspace-write", "full-auto", "danger-full-access"]
FailureClass = Literal["authentication", "quota", "rate-limit", "context", "network", "sandbox", "cap", "other"]


class Confinement(Struct, frozen=True, kw_only=True):
    """A command may write to the system's temporary folder and to `writable`, and nowhere else."""

    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()  # Where paths nest, the deepest rule wins.


class Request(Struct, frozen=True, kw_only=True):
    workdir: Path
    root: Path  # The top of the work tree.
    checkout: Path | None = None  # The top of the user's own tree, which differs in a worktree run.
    git_dirs: tuple[Path, ...]  # `root/.git` and the common directory, which only full access may write to.
    scratch: Path  # A private folder, outside the executor's reach, for `Invocation.files`.
    cache: Path | None = None  # A folder in the temporary one, which stands in for the caches that it cannot write to.
    output: Path  # Where the final message ends up.
    slug: str
    sandbox: Sandbox
    model: str | None = None
    effort: str | None = None
    profile: str | None = None
    images: tuple[Path, ...] = ()
    resume: str | None = None  # The conversation to continue.
    new_session: str | None = None  # The id for a new conversation, if the provider needs one from us.
    answer_schema: str | None = None  # JSON Schema for the final message. The prompt states it too.
    budget_usd: float | None = None  # What this call may cost, for a provider that can stop itself.
    environment: Mapping[str, str]
    is_users_own: Callable[[Path], bool] = lambda _: True  # Whether no executor can have written this file.
    can_confine: Callable[[], bool]  # Whether `Invocation.confinement` works here. Costs a process.


class Invocation(Struct, frozen=True, kw_only=True):
    """How to start a provider. The prompt goes to its standard input."""

    argv: tuple[str, ...]
    enforced: str  # A few words on what holds the executor to its sandbox level.
    environment: Mapping[str, str | None] = {}  # None removes a variable.
    fetched: Mapping[str, str] = {}  # Variables, each with the user's command that prints its value.
    files: Mapping[Path, str] = {}  # Written before the start.
    prompt_suffix: str = ""
    confinement: Confinement | None = None


class Usage(Struct, frozen=True):
    """Tokens and cost. A figure that is None is unknown, not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


def total(usages: Iterable[Usage]) -> Usage:
    """A figure stays unknown only if it is unknown in all."""
    sums = []
    for figures in zip(*map(astuple, usages), strict=True):
        known = [figure for figure in figures if figure is not None]
        sums.append(round(sum(known), 9) if known else None)
    return Usage(*sums)


def greater(one: Usage, other: Usage) -> Usage:
    """Two counts of the same call, of which either may have missed something."""
    figures: list[Any] = []
    for pair in zip(astuple(one), astuple(other), strict=True):
        figures.append(max((figure for figure in pair if figure is not None), default=None))
    return Usage(*figures)


def less(usage: Usage, part: Usage) -> Usage:
    """What is left of `usage` without `part`. An unknown figure stays unknown."""
    figures: list[Any] = []
    for whole, taken in zip(astuple(usage), astuple(part), strict=True):
        figures.append(None if whole is None else whole - (taken or 0))
    return Usage(*figures)


class Failure(Struct, frozen=True):
    kind: FailureClass
    message: str
    resets_at: float | None = None  # When a usage limit lifts, in seconds since the epoch.


class Report(Struct, frozen=True, kw_only=True):
    """What a provider's output adds up to."""

    message: str = ""
    session: str | None = None
    failure: Failure | None = None
    denied: tuple[str, ...] = ()
    wants_budget: bool = False  # The call stopped at its share of the cap on cost, and could go on.
    progressed: bool = False  # The model said or did something.
    usage: Usage = Usage()  # What this call alone used.
    session_usage: Usage = Usage()  # As the provider counted it, for the next call in this conversation.


class CustomProvider(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A provider declared in the configuration."""

    command: tuple[str, ...]
    writable: tuple[str, ...] = ()  # Folders outside the work tree that it needs, such as `~/.aider`.
