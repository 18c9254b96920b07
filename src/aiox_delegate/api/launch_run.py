"""Starting a run: one executor, or several candidates."""

from typing import TYPE_CHECKING

from aiox_delegate.attempt import early_planner
from aiox_delegate.attempt.work_site import launch_site
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Options

if TYPE_CHECKING:
    from aiox_delegate.attempt.reserve_run import Launched


def delegate(options: Options, *, dry_run: bool = False) -> "Launched":
    """Starts a run in the background and returns at once. A dry run writes nothing."""
    if options.temporal or options.remote:
        raise InputError("only a batch can run on workers", "give `temporal` and `remote` to plan_batch")
    if options.best_of is not None:
        from aiox_delegate.batch import best_of  # Start-up: a plain launch does not load the review.

        return best_of.start(options, dry_run=dry_run)
    finish_planning = early_planner.plan(options, launch_site(options, dry_run=dry_run))
    from aiox_delegate.attempt import start_run  # Start-up: this loads while a fork plans.

    return start_run.start(finish_planning(), dry_run=dry_run)
