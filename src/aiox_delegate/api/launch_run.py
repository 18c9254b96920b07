"""Starting a run: one executor, or several candidates."""

import sys
from typing import TYPE_CHECKING

from aiox_delegate.attempt import load_review, plan_job
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Options
from aiox_delegate.process import second_core

if TYPE_CHECKING:
    from aiox_delegate.attempt.reserve_run import Launched


def delegate(options: Options, *, dry_run: bool = False) -> "Launched":
    """Starts a run in the background and returns at once. A dry run writes nothing."""
    if options.temporal or options.remote:
        raise InputError("only a batch can run on workers", "give `temporal` and `remote` to plan_batch")
    if options.best_of is not None:
        from aiox_delegate.batch import best_of  # Start-up: a plain launch does not load the review.

        return best_of.start(options, dry_run=dry_run)
    is_first_launch = "aiox_delegate.attempt.start_run" not in sys.modules
    if is_first_launch and not dry_run and second_core.is_usable():
        return _launch_on_two_cores(options)
    from aiox_delegate.attempt import start_run

    return start_run.delegate(options, dry_run=dry_run)


def _launch_on_two_cores(options: Options) -> "Launched":
    """A launch is mostly imports. A fork loads the parsers and plans, while this process loads what comes after."""
    finish_planning = second_core.start(lambda: plan_job.plan_launch(options))
    from aiox_delegate.attempt import start_run

    if options.foreground:
        load_review.load(has_checks=False)
    return start_run.start(finish_planning())
