"""`iterate`, as the command, the MCP server and the Python API offer it."""

from collections.abc import Sequence

from aiox_delegate.attempt import iterate as next_iteration
from aiox_delegate.attempt.amend_contract import Amendment
from aiox_delegate.attempt.iterate import Correction
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


def iterate(
    record: Record,
    guidance: str = "",
    *,
    amend: Amendment | None = None,
    now: bool = False,
    only: Sequence[str] = (),
    provider: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    attempts: int | None = None,
    from_attempt: int | None = None,
    foreground: bool = False,
) -> Launched:
    """Starts a further attempt in the background and returns at once. With `now`, a running one is interrupted.

    Of a batch, it redoes the tasks in `only`, by default those that are blocked or fail, and then their dependents.
    """
    if attempts is not None and attempts < 1:
        raise InputError(f"attempts is {attempts}, which is too few", "give 1 or more")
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
    record = record.or_winner()
    run = record.stored()
    if run.kind == "batch" or run.batch:
        return _of_batch(record, run, only, correction, now)
    if only:
        raise InputError(f"--only picks tasks of a batch, but {run.name} is not a batch", "leave --only out")
    return next_iteration.iterate(record, correction, now=now)


def _of_batch(record: Record, run: Run, only: Sequence[str], correction: Correction, now: bool) -> Launched:
    """A task's own run stands for `--only` that task."""
    from aiox_delegate.batch import redo_tasks  # Start-up: a run's further attempt does not load batches.

    batch = record.store.record(run.batch) if run.batch else record
    if batch.stored().kind != "batch":
        problem = f"{run.name} is a candidate of the --best-of run {batch.name}"
        raise InputError(problem, f"go on with the winner: aiox-delegate iterate {batch.name}")
    if now and batch.is_live():
        hint = f"wait for it, or stop all its tasks first: aiox-delegate cancel {batch.name}"
        raise InputError("--now cannot interrupt a task of a batch", hint)
    own_task = [run.task_id] if run.batch and run.task_id else []
    return redo_tasks.redo(batch, [only] if isinstance(only, str) else only or own_task, correction)
