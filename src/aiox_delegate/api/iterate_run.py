"""`iterate`, as the command, the MCP server and the Python API offer it."""

from aiox_delegate.attempt import iterate as next_iteration
from aiox_delegate.attempt.amend_contract import Amendment
from aiox_delegate.attempt.iterate import Correction
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.model.errors import InputError
from aiox_delegate.store.records import Record


def iterate(
    record: Record,
    guidance: str = "",
    *,
    amend: Amendment | None = None,
    now: bool = False,
    provider: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    attempts: int | None = None,
    from_attempt: int | None = None,
    foreground: bool = False,
) -> Launched:
    """Starts a further attempt in the background and returns at once. With `now`, a running one is interrupted."""
    if attempts is not None and attempts < 1:
        raise InputError(f"attempts: {attempts} is too few", "give 1 or more")
    correction = Correction(
        guidance=guidance,
        provider=provider,
        model=model,
        effort=effort,
        attempts=attempts,
        from_attempt=from_attempt,
        foreground=foreground,
        amend=amend or Amendment(),
    )
    return next_iteration.iterate(record, correction, now=now)
